"""Writing a run into a study, so that a crash at any moment leaves a whole record.

Data files are never changed. A record becomes the run's when its manifest is renamed into place,
and only then are the files of the record before it deleted.
"""

import hashlib
import json
import os
import platform
from collections import defaultdict
from importlib import metadata
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from phylolex.evo import PhylolexError
from phylolex.evo.engine import BEHAVIOUR_VERSION, Evolution, Observation, Recorded
from phylolex.evo.jit import work_seconds
from phylolex.evo.problems.catalogue import case_set
from phylolex.graphstore.study import FORMAT_VERSION, HISTORIES, LOCK, MANIFEST, Run, Study
from phylolex.graphstore.tables import cases_table, distinct_phenotypes, series_table, tree_tables

_TAXA_PER_PART = 250_000
_PACKAGES = ("phylolex", "numba", "numpy", "pyarrow")

type Files = dict[str, list[dict[str, Any]]]


class Recorder:
    """Holds the run's lock while it is open. `earlier` is the record that was there before."""

    def __init__(self, study: Study, evolution: Evolution) -> None:
        self._evolution = evolution
        self._settings = evolution.settings
        self._case_set = case_set(self._settings)
        self.folder = study.run_folder(evolution.id)
        self._lock = FileLock(self.folder / LOCK, timeout=0.5)  # readers take it for an instant
        self._series: list[Observation] = []
        self._parts: Files = defaultdict(list)
        self._versions = {"python": platform.python_version()}
        self._versions |= {package: metadata.version(package) for package in _PACKAGES}
        self.earlier: Run | None = None

    def __enter__(self) -> Self:
        self.folder.mkdir(exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise PhylolexError(f"another process is making run {self.folder.name}") from None
        try:
            if (self.folder / MANIFEST).exists():
                self.earlier = Run(self.folder)
                self._refuse_to_lose(self.earlier)
                self._settings["phenotypes"] |= self.earlier.has_phenotypes
        except BaseException:
            self._lock.release()
            raise
        pa.array([])  # pyarrow imports pandas on first use, which is start-up and not the run
        self._started = work_seconds()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            self._delete_unlisted_files({})
        finally:
            self._lock.release()

    def _refuse_to_lose(self, earlier: Run) -> None:
        interval = earlier.manifest["settings"]["series_every"]
        if earlier.generation > self._evolution.last_generation:
            better = f"to generation {earlier.generation:,}"
        elif HISTORIES.index(earlier.history) > HISTORIES.index(self._settings["history"]):
            better = f"with --history {earlier.history}"
        elif interval % self._settings["series_every"]:
            better = f"with --series-every {interval}"
        else:
            return
        raise PhylolexError(
            f"the study already has run {earlier.id} {better}, and only a longer or fuller record "
            "may replace it; ask for as much, or use another study or seed"
        )

    @property
    def is_redundant(self) -> bool:
        """Whether the study already has exactly what this run would record."""
        return (
            self.earlier is not None
            and self.earlier.finished
            and (
                self.earlier.result["solved"]
                or self.earlier.generation == self._evolution.last_generation
            )
            and all(
                self.earlier.manifest["settings"][name] == self._settings[name]
                for name in ("history", "phenotypes", "series_every")
            )
            and self.earlier.is_intact()
        )

    def note_generation(self) -> None:
        evolution = self._evolution
        if evolution.generation % self._settings["series_every"] == 0:
            self._series.append(evolution.observe())
        pruned = evolution.pruned
        if pruned and sum(len(part.taxa.records) for part in pruned) >= _TAXA_PER_PART:
            self._write_pruned()
        if self.earlier and evolution.generation == self.earlier.generation:
            now = evolution.winner(), evolution.observe().best_score
            if now != (self.earlier.result["winner"], self.earlier.result["best_score"]):
                raise PhylolexError(
                    f"run {evolution.id} took another course here than in the study's record, "
                    "which is kept; use another study"
                )

    def save(self) -> bool:
        """Make the run so far its record, unless the earlier record is still the longer one."""
        evolution = self._evolution
        if self.earlier and evolution.generation < self.earlier.generation:
            return False
        tree = evolution.pruned_tree()
        self._write_pruned()
        if "cases" not in self._parts and (cases := evolution.problem.case_columns()):
            self._parts["cases"].append(self._write("cases", cases_table(cases)))
        now = evolution.observe()
        series = self._series if self._series[-1] == now else [*self._series, now]
        tables = self._tables(tree) | {"series": series_table(series)}
        files = self._parts | {
            name: [*self._parts[name], self._write(name, table)] for name, table in tables.items()
        }
        manifest = {
            "format": FORMAT_VERSION,
            "run": evolution.id,
            "finished": evolution.finished,
            "settings": self._settings,
            "case_set": self._case_set,
            "result": {
                "generations": now.generation,
                "evaluations": now.evaluations,
                "best_score": now.best_score,
                "coverage": now.coverage,
                "solved": evolution.solver is not None,
                "winner": evolution.winner(),
                "taxa": sum(entry["rows"] for entry in files["taxa"]),
                **{"solution": None, "simplified": None, **evolution.solution()},
                "engine_seconds": round(work_seconds() - self._started, 6),
            },
            "behaviour": BEHAVIOUR_VERSION,
            "versions": self._versions,
            "tables": files,
        }
        _write_durably(self.folder / MANIFEST, json.dumps(manifest, indent=1).encode())
        _sync_folder(self.folder)
        self._delete_unlisted_files(self._parts)
        return True

    def _tables(self, recorded: Recorded) -> dict[str, pa.Table]:
        return tree_tables(recorded, self._evolution.problem, self._case_set)

    def _write_pruned(self) -> None:
        pruned = self._evolution.pruned
        parts = [self._tables(part) for part in pruned if len(part.taxa.records)]
        for name in parts[0] if parts else ():
            table = pa.concat_tables(part[name] for part in parts)
            table = distinct_phenotypes(table) if name == "phenotypes" else table
            if len(table) and (entry := self._write(name, table)) not in self._parts[name]:
                self._parts[name].append(entry)
        pruned.clear()

    def _write(self, name: str, table: pa.Table) -> dict[str, Any]:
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
        _write_durably(self.folder / file, content)
        return {"file": file, "rows": len(table), "sha256": checksum}

    def _delete_unlisted_files(self, also_keep: Files) -> None:
        listings = list(also_keep.values())
        if (self.folder / MANIFEST).exists():
            listings += Run(self.folder).manifest["tables"].values()
        kept = {entry["file"] for listing in listings for entry in listing}
        for pattern in (f"*-{'[0-9a-f]' * 12}.parquet", ".*.partial"):
            for path in self.folder.glob(pattern):
                if path.name not in kept:
                    path.unlink()


def _write_durably(path: Path, content: bytes | memoryview) -> None:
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
