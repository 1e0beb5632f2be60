"""What runs, networks and assembly graphs share: a folder with a manifest and Parquet files."""

import hashlib
import itertools
import json
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any, ClassVar

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from phylolex.evo import PhylolexError
lazy from phylolex.graphstore import ownership
lazy from phylolex.graphstore.tables import with_passes_as_lists

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
LOCK = "run.lock"
_MANIFEST_KEYS = frozenset({"finished", "settings", "case_set", "result", "tables"})


class Record:
    """A record as it was when this object was made."""

    kind: ClassVar[str]  # also the manifest's key for the id
    plural: ClassVar[str]  # also the study's folder for them

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / MANIFEST
        try:
            text = path.read_bytes()
            self.manifest: dict[str, Any] = json.loads(text)
            if self.manifest["format"] > FORMAT_VERSION:
                raise PhylolexError(f"{path} is in a newer format; upgrade phylolex to read it")
            if missing := {self.kind, *_MANIFEST_KEYS} - self.manifest.keys():
                raise ValueError(f"it lacks {', '.join(sorted(missing))}")
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise PhylolexError(f"{path} is damaged: {error}") from None
        self.id: str = self.manifest[self.kind]
        if self.id != folder.name:
            raise PhylolexError(
                f"{folder} holds the {self.kind} {self.id}; give the folder that name"
            )
        self.digest = hashlib.sha256(text).hexdigest()[:16]
        self.finished: bool = self.manifest["finished"]
        self.result: dict[str, Any] = self.manifest["result"]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    def is_being_made(self) -> bool:
        """Whether a process is at work on this record now."""
        return ownership.seems_owned(self.folder)

    def is_intact(self) -> bool:
        try:
            for entry in itertools.chain(*self.manifest["tables"].values()):
                self._read(entry, [])
        except PhylolexError:
            return False
        return True

    def table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        """A table as Arrow, with every file checked against its checksum."""
        parts = (self._read(entry, columns) for entry in self.manifest["tables"][name])
        table = pa.concat_tables(parts)
        return with_passes_as_lists(table) if name == "phenotypes" else table

    def _read(self, entry: dict[str, Any], columns: list[str] | None) -> pa.Table:
        path = self.folder / Path(entry["file"]).name
        try:
            content = path.read_bytes()
        except OSError as error:
            if type(self)(self.folder).digest != self.digest:
                raise SupersededError(
                    f"{self.kind} {self.id} has gone further; open it again"
                ) from None
            raise PhylolexError(f"cannot read {path}: {error.strerror}") from None
        if hashlib.sha256(content).hexdigest() != entry["sha256"]:
            raise PhylolexError(f"{path} is damaged: its checksum differs from the manifest's")
        return pq.ParquetFile(pa.BufferReader(content)).read(columns)


def what_differs(records: Sequence[Record], ignored: Container[str] = ()) -> list[str]:
    """Each record's settings that are not the same in all, as name=value."""
    settings = [record.manifest["settings"] for record in records]
    names = sorted({name for own in settings for name in own if name not in ignored})
    varying = [name for name in names if len({json.dumps(own.get(name)) for own in settings}) > 1]
    return [" ".join(f"{name}={own[name]}" for name in varying if name in own) for own in settings]


class SupersededError(PhylolexError):
    """A later record took this one's place while it was being read."""
