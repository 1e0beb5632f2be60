"""Landscaping a phenotype's examples on demand, when an assembly graph needs its mutants."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import pyarrow as pa

from phylolex.evo.arrays import Indices
from phylolex.graphstore.network import Network
from phylolex.graphstore.study import Study
lazy from phylolex.analysis.networks.spaces import recorded_space
lazy from phylolex.analysis.networks.tables import BEHAVIOUR_VERSION, description
lazy from phylolex.analysis.networks.tally import Tally
lazy from phylolex.evo.survey import EXAMPLES
lazy from phylolex.graphstore.building import building


class Measured(NamedTuple):
    targets: Indices  # rows, in order
    counts: NDArray[np.int64]
    new_scores: np.ndarray  # of the phenotypes that took the next rows
    new_solution: NDArray[np.bool_]


class Measurer:
    """Extends a network by at most `budget` mutants, of which `spent` are made."""

    def __init__(self, network: Network, budget: int) -> None:
        self._base, self._budget, self.spent = network, budget, 0
        self._settings = network.manifest["settings"]
        self._measured: list[tuple[int, int]] = []  # rows, and how many examples of each

    @cached_property
    def _base_phenotypes(self) -> pa.Table:
        return self._base.table("phenotypes")

    @cached_property
    def _tally(self) -> Tally:
        base, settings = self._base, self._settings
        sampling = settings["mutants"], settings["seed"]
        space = recorded_space(base, settings["problem_settings"], *sampling)
        return Tally.resumed(space, base, self._base_phenotypes)

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(min(EXAMPLES, os.process_cpu_count() or 1))

    def measure(self, row: int) -> Measured | None:
        """The mutants of an unsampled phenotype's examples, or None if there can be none."""
        affordable = (self._budget - self.spent) // self._settings["mutants"]
        if affordable < 1 or "examples" not in self._base.manifest["tables"]:
            return None
        tally = self._tally
        if tally.sampling["genotypes"][row]:
            return None
        genotypes = tally.examples.of(row)[:affordable]
        surveys = list(self._pool.map(tally.space.survey, genotypes))
        counts = np.concatenate([survey.counts for survey in surveys])
        if not counts.any():
            return None
        # Earlier phenotypes keep their examples, so what they give does not depend on the order.
        first_new = len(tally)
        rows = [tally.add(*pair, first_new) for pair in zip(genotypes, surveys, strict=True)]
        tally.sampling["on_demand"][row] = True
        self.spent += int(counts.sum())
        self._measured.append((int(row), len(genotypes)))
        targets, places = np.unique(np.concatenate(rows)[counts > 0], return_inverse=True)
        totals = np.bincount(places, counts[counts > 0]).astype(np.int64)
        scores = tally.scores_from(first_new).copy()
        return Measured(targets, totals, scores, (scores == tally.space.best).all(axis=1))

    def phenotypes(self) -> pa.Table:
        """The table `phenotypes` as it is now."""
        return self._tally.phenotypes() if self._measured else self._base_phenotypes

    def save(self, study: Study, *, progress: bool = True) -> Network:
        """The base with what has been measured, as a new network; or the base, if nothing has."""
        if not self._measured:
            return self._base
        identity = [BEHAVIOUR_VERSION, self._base.id, self._measured]
        with building(study, Network, identity, progress=progress) as work:
            if work.earlier:
                return work.earlier
            settings, tables = self._settings | {"extends": self._base.id}, self._tally.tables()
            return work.save(description(settings, self._base.manifest["case_set"], tables), tables)
