"""Writing a record, so that a crash at any moment leaves a whole one.

Data files are never changed. They become the record when its manifest is renamed into place, and
only then are the files of the save before deleted.
"""

import contextlib
import functools
import hashlib
import json
import os
import platform
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from phylolex.evo import PhylolexError
from phylolex.graphstore.record import FORMAT_VERSION, LOCK, MANIFEST, Record

_PACKAGES = ("phylolex", "numba", "numpy", "pyarrow")

type Files = dict[str, list[dict[str, Any]]]


@functools.cache
def versions() -> dict[str, str]:
    packages = {package: metadata.version(package) for package in _PACKAGES}
    return {"python": platform.python_version()} | packages


class Saver:
    """The one writer of a record's folder, while `held`."""

    def __init__(self, kind: type[Record], folder: Path) -> None:
        self._kind, self.folder = kind, folder

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / LOCK, timeout=0.5)  # readers take it for an instant
        try:
            lock.acquire()
        except Timeout:
            name = f"{self._kind.kind} {self.folder.name}"
            raise PhylolexError(f"another process is making {name}") from None
        try:
            yield
        finally:
            try:
                self.delete_unlisted_files({})
            finally:
                lock.release()

    def write(self, name: str, table: pa.Table) -> dict[str, Any]:
        """Write a table's file, and give its entry for the manifest."""
        sink = pa.BufferOutputStream()
        integers = [field.name for field in table.schema if pa.types.is_integer(field.type)]
        pq.write_table(
            table,
            sink,
            compression="zstd",
            use_dictionary=False,
            write_statistics=False,
            column_encoding=dict.fromkeys(integers, "DELTA_BINARY_PACKED"),
        )
        content = memoryview(sink.getvalue())
        checksum = hashlib.sha256(content).hexdigest()
        file = f"{name}-{checksum[:12]}.parquet"
        write_durably(self.folder / file, content)
        return {"file": file, "rows": len(table), "sha256": checksum}

    def commit(self, description: dict[str, Any], files: Files) -> None:
        manifest = {"format": FORMAT_VERSION, self._kind.kind: self.folder.name} | description
        manifest |= {"versions": versions(), "tables": files}
        write_durably(self.folder / MANIFEST, json.dumps(manifest, indent=1).encode())
        _sync_folder(self.folder)

    def delete_unlisted_files(self, also_keep: Files) -> None:
        listings = list(also_keep.values())
        if (self.folder / MANIFEST).exists():
            listings += self._kind(self.folder).manifest["tables"].values()
        kept = {entry["file"] for listing in listings for entry in listing}
        for pattern in (f"*-{'[0-9a-f]' * 12}.parquet", ".*.partial"):
            for path in self.folder.glob(pattern):
                if path.name not in kept:
                    path.unlink()


def write_durably(path: Path, content: bytes | memoryview) -> None:
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
