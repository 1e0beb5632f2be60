"""What a run was asked to do. It is on disk from before generation 0 until the run has finished."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

from phylolex.evo import PhylolexError

PENDING = "pending.json"
CHECKPOINT_SECONDS = 60.0
"""The default. It is here so that `--help` can show it without loading the engine."""


class Pending(NamedTuple):
    """Its fields are as in a manifest."""

    behaviour: int
    settings: dict[str, Any]
    tables: dict[str, list[dict[str, Any]]]
    """The cases, and the files of pruned taxa that the checkpoint counts on."""

    def encoded(self) -> bytes:
        return json.dumps(self._asdict() | {"sha256": self._checksum()}, indent=1).encode()

    def _checksum(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()


def read_pending(folder: Path) -> Pending | None:
    """None if there is none, or it is damaged."""
    try:
        fields = json.loads((folder / PENDING).read_bytes())
        pending = Pending(*(fields[name] for name in Pending._fields))
        return pending if pending._checksum() == fields["sha256"] else None
    except FileNotFoundError, ValueError, LookupError, TypeError:
        return None


def checked_content(folder: Path, entry: dict[str, Any]) -> bytes:
    """The file of an entry in `tables`."""
    path = folder / Path(entry["file"]).name
    if path.is_file():
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() == entry["sha256"]:
            return content
    raise PhylolexError(f"{path} is missing or damaged")
