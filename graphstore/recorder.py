"""Writing a run into a study."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Self

import pyarrow as pa

from phylolex.evo import PhylolexError
from phylolex.evo.engine import BEHAVIOUR_VERSION, Evolution, Observation, Recorded
from phylolex.evo.jit import work_seconds
from phylolex.evo.problems.catalogue import case_set
from phylolex.graphstore.record import MANIFEST
from phylolex.graphstore.saving import Files, Saver, versions
from phylolex.graphstore.study import HISTORIES, Run, Study
from phylolex.graphstore.tables import cases_table, distinct_phenotypes, series_table, tree_tables

_TAXA_PER_PART = 250_000


class Recorder:
    """`earlier` is the record that was there before it was opened."""

    def __init__(self, study: Study, evolution: Evolution) -> None:
        self._evolution = evolution
        self._settings = evolution.settings
        self._case_set = case_set(self._settings)
        self.folder = study.folder(Run, evolution.id)
        self._saver = Saver(Run, self.folder)
        self._series: list[Observation] = []
        self._parts: Files = defaultdict(list)
        self.earlier: Run | None = None

    @contextlib.contextmanager
    def open(self) -> Iterator[Self]:
        with self._saver.held():
            if (self.folder / MANIFEST).exists():
                self.earlier = Run(self.folder)
                self._refuse_to_lose(self.earlier)
                self._settings["phenotypes"] |= self.earlier.has_phenotypes
            # These are start-up and not the run: pyarrow imports pandas on first use.
            pa.array([])
            versions()
            self._started = work_seconds()
            yield self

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
            self._parts["cases"].append(self._saver.write("cases", cases_table(cases)))
        now = evolution.observe()
        series = self._series if self._series[-1] == now else [*self._series, now]
        tables = self._tables(tree) | {"series": series_table(series)}
        files = self._parts | {
            name: [*self._parts[name], self._saver.write(name, table)]
            for name, table in tables.items()
        }
        description = {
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
        }
        self._saver.commit(description, files)
        self._saver.delete_unlisted_files(self._parts)
        return True

    def _tables(self, recorded: Recorded) -> dict[str, pa.Table]:
        return tree_tables(recorded, self._evolution.problem, self._case_set)

    def _write_pruned(self) -> None:
        pruned = self._evolution.pruned
        parts = [self._tables(part) for part in pruned if len(part.taxa.records)]
        for name in parts[0] if parts else ():
            table = pa.concat_tables(part[name] for part in parts)
            table = distinct_phenotypes(table) if name == "phenotypes" else table
            if len(table) and (entry := self._saver.write(name, table)) not in self._parts[name]:
                self._parts[name].append(entry)
        pruned.clear()
