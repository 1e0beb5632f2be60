"""The records that a command is about."""

import logging
from collections.abc import Sequence

from phylolex.evo import PhylolexError
from phylolex.graphstore.assembly import Assembly
from phylolex.graphstore.network import Network
from phylolex.graphstore.record import Record
from phylolex.graphstore.study import Run, Study, StudyPath

log = logging.getLogger(__name__)

KINDS: tuple[type[Record], ...] = (Run, Network, Assembly)

type Names = str | Sequence[str]


def named_records(
    study: Study | StudyPath, runs: Names = (), networks: Names = (), assemblies: Names = ()
) -> list[Record]:
    """Exactly the named records. One with a damaged manifest is there too, with its `fault`."""
    source, found = Study.of(study), []
    for kind, names in zip(KINDS, (runs, networks, assemblies), strict=True):
        for name in [names] if isinstance(names, str) else names:
            if not name:  # such as from a script's unset variable
                raise PhylolexError(f"--{kind.kind} is empty")
            found.append(source.named(kind, name))
    return in_order(found)


def chosen_records(
    study: Study | StudyPath, runs: Names = (), networks: Names = (), assemblies: Names = ()
) -> list[Record]:
    """The named records and the networks that they need, or all records if none is named.

    One with a damaged manifest is there too, and raises its `fault` when it is read.
    """
    source = Study.of(study)
    chosen = named_records(source, runs, networks, assemblies)
    if not chosen:
        return in_order([each for kind in KINDS for each in source.records(kind, damaged=True)])
    present = source.ids(Network)
    for record in chosen:  # which grows
        for needed in () if record.fault else record.needs():
            if needed not in present:
                log.warning("The study lacks network %s, of %s %s.", needed, record.kind, record.id)
            elif not any(isinstance(each, Network) and each.id == needed for each in chosen):
                chosen.append(source.named(Network, needed))
    return in_order(chosen)


def unsaved_records(study: Study) -> list[Record]:
    """Stand-ins for the work that has no manifest yet."""
    return [
        kind.or_stand_in(study.folder(kind, record_id))
        for kind in KINDS
        for record_id in study.unsaved_ids(kind)
    ]


def in_order(records: Sequence[Record]) -> list[Record]:
    """Each once, and after those that it needs."""

    def place(record: Record) -> tuple[int, bool, str]:
        return KINDS.index(type(record)), bool(not record.fault and record.needs()), record.id

    return sorted({record.folder: record for record in records}.values(), key=place)
