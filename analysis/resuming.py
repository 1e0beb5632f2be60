"""Finishing a study's interrupted mutation networks and assembly graphs."""

import logging
from pathlib import Path
from typing import Any

from phylolex.evo import PhylolexError
from phylolex.graphstore.assembly import Assembly
from phylolex.graphstore.network import Network
from phylolex.graphstore.record import MANIFEST, Record, damage_log
from phylolex.graphstore.signals import StoppedError
from phylolex.graphstore.study import Study, StudyPath
lazy from phylolex.analysis.communities.assembling import finish_assembly
lazy from phylolex.analysis.networks.landscaping import finish_network
lazy from phylolex.graphstore.building import checkpoint_folder
lazy from phylolex.graphstore.saving import Saver

log = logging.getLogger(__name__)


def resume_graphs(study: StudyPath, *, progress: bool = True) -> list[dict[str, Any]]:
    """Finish every unfinished network and assembly graph, and give each one's id and result.

    One that cannot be finished from the study alone, or that another process is making, is left
    as it is, with a warning.
    """
    home, results = Study(study), []
    for kind in (Network, Assembly):
        for folder in sorted(home.path.glob(f"{kind.plural}/*/")):
            try:
                if record := _unfinished(kind, folder):
                    results.append(_finish(home, kind, folder, record, progress))
                    log.info("Finished %s %s.", kind.kind, folder.name)
            except StoppedError:
                raise
            except PhylolexError as error:
                damage_log.warning("Cannot finish %s %s: %s", kind.kind, folder.name, error)
    return results


def _unfinished(kind: type[Record], folder: Path) -> Record | None:
    """The record that has the settings of unfinished work in this folder, if there is any."""
    if (folder / MANIFEST).exists():
        return None if (record := kind(folder)).finished else record
    checkpoint = checkpoint_folder(folder)
    return kind(checkpoint) if (checkpoint / MANIFEST).exists() else None


def _finish(
    study: Study, kind: type[Record], folder: Path, record: Record, progress: bool
) -> dict[str, Any]:
    finish = finish_network if kind is Network else finish_assembly
    try:
        with Saver(kind, folder).held():  # a live maker is the first thing to tell of
            pass
        return finish(study, folder.name, record.manifest["settings"], progress)
    except OSError as error:
        raise PhylolexError(f"cannot write to {study.path}: {error}") from error
    except (LookupError, TypeError, AttributeError) as error:
        raise PhylolexError(f"{record.folder / MANIFEST} has unusable settings: {error}") from error
