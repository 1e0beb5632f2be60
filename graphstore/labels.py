"""The names that people give runs. They are kept beside the manifest, so a new save keeps them."""

import json
import re
from pathlib import Path

lazy from filelock import FileLock

from phylolex.evo import PhylolexError
lazy from phylolex.graphstore.saving import write_durably

NOTES = "notes.json"
LONGEST_LABEL = 200


def could_be_an_id(name: str) -> bool:
    return re.fullmatch("[0-9a-fA-F]*", name) is not None


def read_label(folder: Path) -> str | None:
    path = folder / NOTES
    try:
        label = json.loads(path.read_bytes()).get("label")
        if not isinstance(label, str | None):
            raise ValueError("its label is not text")
    except FileNotFoundError:
        return None
    except (OSError, ValueError, AttributeError) as error:
        raise PhylolexError(f"{path} is damaged: {error}") from None
    return label


def labelled(runs: Path, label: str) -> list[str]:
    """The ids of the runs in this folder that have the label, in any letter case."""
    folders = sorted(path.parent for path in runs.glob(f"*/{NOTES}"))
    return [run.name for run in folders if (read_label(run) or "").casefold() == label.casefold()]


def check_label(folder: Path, label: str) -> None:
    """Refuse a label that would not name the run in this folder, and that run alone."""
    if not (0 < len(label) <= LONGEST_LABEL and label.isprintable() and label == label.strip()):
        raise PhylolexError(
            f"a label has 1 to {LONGEST_LABEL} printable characters, and no space at either end"
        )
    if could_be_an_id(label):
        raise PhylolexError(
            f"the label {label!r} could be the start of an id; use a character beyond 0-9 and a-f"
        )
    if holders := set(labelled(folder.parent, label)) - {folder.name}:
        raise PhylolexError(f"run {holders.pop()} already has the label {label!r}")


def write_label(folder: Path, label: str | None) -> None:
    try:
        with FileLock(folder.parent / ".labels.lock"):
            if label is not None:
                check_label(folder, label)
            write_durably(folder / NOTES, json.dumps({"label": label}, indent=1).encode())
    except OSError as error:
        raise PhylolexError(f"cannot write to {folder}: {error.strerror}") from None
