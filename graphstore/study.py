"""Reading a study: a folder of runs, each a JSON manifest and the Parquet files that it lists."""

import hashlib
import itertools
import json
import os
from pathlib import Path
from typing import Any

lazy import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq
lazy from filelock import FileLock

from phylolex.evo import PhylolexError
lazy from phylolex.evo.problems.catalogue import rebuild_genome
lazy from phylolex.evo.programs.cases import Task
lazy from phylolex.evo.programs.program import Program
lazy from phylolex.evo.programs.scoring import Scorer
lazy from phylolex.evo.programs.sgp_file import parse_programs
lazy from phylolex.graphstore.tables import ORDER, distinct_phenotypes

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
LOCK = "run.lock"
HISTORIES = ("none", "pruned", "all")  # from the least full
_MANIFEST_KEYS = frozenset({"run", "finished", "settings", "case_set", "result", "tables"})
_LISTED_RUNS = 8

type StudyPath = str | os.PathLike[str]


class Study:
    """A folder of runs."""

    def __init__(self, path: StudyPath) -> None:
        self.path = Path(path)
        if not (self.path / "runs").is_dir():
            raise PhylolexError(f"{self.path} is not a study; `phylolex run` makes one")

    @classmethod
    def create(cls, path: StudyPath) -> Study:
        """The study at this path, made if it is not there."""
        try:
            Path(path, "runs").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise PhylolexError(f"cannot make a study at {path}: {error.strerror}") from None
        return cls(path)

    def run_folder(self, run_id: str) -> Path:
        return self.path / "runs" / run_id

    def run_ids(self) -> list[str]:
        return sorted(manifest.parent.name for manifest in self.path.glob(f"runs/*/{MANIFEST}"))

    def runs(self) -> list[Run]:
        return [Run(self.run_folder(run_id)) for run_id in self.run_ids()]

    def run(self, name: str | None = None) -> Run:
        """The run whose id starts with `name`, or the study's only run."""
        known = self.run_ids()
        matches = [run_id for run_id in known if run_id.startswith((name or "").lower())]
        if len(matches) == 1:
            return Run(self.run_folder(matches[0]))
        if not known:
            raise PhylolexError(f"{self.path} has no runs yet")
        choices = matches or known
        listed = ", ".join(choices[:_LISTED_RUNS]) + (", ..." * (len(choices) > _LISTED_RUNS))
        fault = f"{len(matches)} runs could be meant" if matches else f"no run is named {name!r}"
        raise PhylolexError(f"{fault} in {self.path}; give the start of one of {listed}")


class Run:
    """One run's record, as it was when this object was made."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / MANIFEST
        try:
            text = path.read_bytes()
            self.manifest: dict[str, Any] = json.loads(text)
            if self.manifest["format"] > FORMAT_VERSION:
                raise PhylolexError(f"{path} is in a newer format; upgrade phylolex to read it")
            if missing := _MANIFEST_KEYS - self.manifest.keys():
                raise ValueError(f"it lacks {', '.join(sorted(missing))}")
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise PhylolexError(f"{path} is damaged: {error}") from None
        self.id: str = self.manifest["run"]
        if self.id != folder.name:
            raise PhylolexError(f"{folder} holds the run {self.id}; give the folder that name")
        self.digest = hashlib.sha256(text).hexdigest()[:16]
        self.finished: bool = self.manifest["finished"]
        self.result: dict[str, Any] = self.manifest["result"]
        self.generation: int = self.result["generations"]
        self.history: str = self.manifest["settings"]["history"]
        self.has_phenotypes: bool = self.manifest["settings"]["phenotypes"]

    def __repr__(self) -> str:
        return f"<Run {self.id}, to generation {self.generation}>"

    def is_being_made(self) -> bool:
        """Whether a process is at work on this run now."""
        try:
            with FileLock(self.folder / LOCK, blocking=False):
                return False
        except OSError as error:  # a read-only folder has no writer
            return isinstance(error, TimeoutError)

    def is_intact(self) -> bool:
        try:
            for entry in itertools.chain(*self.manifest["tables"].values()):
                self._read(entry, [])
        except PhylolexError:
            return False
        return True

    def settings(self) -> pd.DataFrame:
        """One row: the run's id and its settings as they took effect."""
        return pd.DataFrame([{"run": self.id} | self.manifest["settings"]])

    def taxa(self) -> pd.DataFrame:
        return self._frame("taxa", nullable="destruction_time")

    def edges(self) -> pd.DataFrame:
        return self._frame("edges")

    def mutations(self) -> pd.DataFrame:
        return self._frame("mutations")

    def phenotypes(self) -> pd.DataFrame:
        return self._frame("phenotypes")

    def cases(self) -> pd.DataFrame:
        """A program run's training and testing cases."""
        self._require_programs()
        return self._frame("cases")

    def series(self) -> pd.DataFrame:
        return self._frame("series", nullable="coverage")

    def _frame(self, name: str, nullable: str | None = None) -> pd.DataFrame:
        table = self.table(name)
        frame: pd.DataFrame = table.to_pandas()
        return frame.astype({nullable: "Int64"}) if nullable else frame

    def genome(self, taxon: int | None = None) -> np.ndarray | Program:
        """A recorded taxon's genome, or the winner's, rebuilt from its lineage's mutations."""
        taxon = self.result["winner"] if taxon is None else taxon
        if taxon not in self.table("taxa", ["id"])["id"].to_numpy():
            raise self.no_such_taxon(taxon)
        edges, mutations = self.table("edges"), self.table("mutations")
        parents, children = edges["parent"].to_numpy(), edges["child"].to_numpy()
        lineage = [taxon]
        while (edge := children.searchsorted(lineage[-1])) < len(children):
            if children[edge] != lineage[-1]:
                break
            lineage.append(parents[edge])
        along = mutations.filter(np.isin(mutations["taxon"].to_numpy(), lineage))
        columns = {name: along[name].to_numpy() for name in along.column_names}
        return rebuild_genome(self.manifest["settings"], columns, taxon)

    def program(self, taxon: int | None = None, *, simplified: bool = False) -> Program:
        """A recorded taxon's program, or the winner's.

        `simplified` leaves out what it can, while the program passes each case that it did.
        """
        self._require_programs()
        if self.result["solved"] and taxon in (None, self.result["winner"]):
            text = self.result["simplified" if simplified else "solution"]
            return parse_programs(text.splitlines())[0]
        program, settings = self.genome(taxon), self.manifest["settings"]
        assert isinstance(program, Program)
        if not simplified:
            return program
        task = Task.recorded(settings, self.table("cases").to_pydict())
        return Scorer(task, settings).simplified(program)

    def _require_programs(self) -> None:
        if "cases" not in self.manifest["tables"]:
            problem = self.manifest["settings"]["problem"]
            raise PhylolexError(f"run {self.id} is of {problem}, which evolves no programs")

    def no_such_taxon(self, taxon: int | None) -> PhylolexError:
        """The error for a taxon that the run does not hold, with the likely reason."""
        if self.history == "none":
            return PhylolexError(f"run {self.id} has no taxa, as it ran with --history none")
        hint = "; it keeps only the living and their ancestors" * (self.history == "pruned")
        return PhylolexError(f"run {self.id} has no taxon {taxon}{hint}")

    def table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        """A table as Arrow, with every file checked against its checksum."""
        parts = [self._read(entry, columns) for entry in self.manifest["tables"][name]]
        table = pa.concat_tables(parts)
        if len(parts) == 1:
            return table
        return distinct_phenotypes(table) if name == "phenotypes" else table.sort_by(ORDER[name])

    def _read(self, entry: dict[str, Any], columns: list[str] | None) -> pa.Table:
        path = self.folder / Path(entry["file"]).name
        try:
            content = path.read_bytes()
        except OSError as error:
            if Run(self.folder).digest != self.digest:
                raise SupersededError(f"run {self.id} has gone further; open it again") from None
            raise PhylolexError(f"cannot read {path}: {error.strerror}") from None
        if hashlib.sha256(content).hexdigest() != entry["sha256"]:
            raise PhylolexError(f"{path} is damaged: its checksum differs from the manifest's")
        return pq.ParquetFile(pa.BufferReader(content)).read(columns)


class SupersededError(PhylolexError):
    """A later record of the run took this one's place while it was being read."""
