"""Program synthesis as a problem for the engine. A case scores 1 if it is passed, and else 0."""

import logging
from typing import Any

import numpy as np

from phylolex.evo.arrays import Floats, Indices, Records, Words
from phylolex.evo.bits import unpacked
from phylolex.evo.problems import Births, Brood, Request
from phylolex.evo.programs import trials
from phylolex.evo.programs.edits import edit_columns
from phylolex.evo.programs.mutation import make_operator, mutate, random_programs
from phylolex.evo.programs.pool import make_pool
from phylolex.evo.programs.program import Program
from phylolex.evo.programs.scoring import Scorer
from phylolex.evo.sampling import Sample
from phylolex.evo.scores import Scores

log = logging.getLogger(__name__)


class Synthesis:
    worst_score = 0.0
    is_pass_or_fail = True
    not_state = ("scorer", "_trials")  # the cases, and a machine that each run of a program resets

    def __init__(
        self,
        scorer: Scorer,
        population: int,
        max_length: int,
        mutation_rate: float,
        slip_rate: float,
    ) -> None:
        self.scorer = scorer
        self.cases = len(scorer.task.training.outputs)
        self._trials = scorer.trials
        self._pool = make_pool(2 * population, max_length, self._trials.training_pages)
        self._operator = make_operator(scorer.language, max_length, mutation_rate, slip_rate)
        self._unknown = np.full(population, np.nan)

    def populate(self, rng: Words) -> Brood:
        slots = np.arange(len(self._unknown), dtype=np.int32)
        counts, edits = random_programs(self._pool, self._operator, len(slots), rng)
        return Brood(slots, counts, edits, self._unknown)

    def breed(self, parents: Indices, spare: Indices, rng: Words) -> Brood:
        return Brood(*mutate(self._pool, self._operator, parents, spare, rng), self._unknown)

    def evaluate(self, request: Request, scores: Scores) -> None:
        trials.evaluate(self._pool, self._trials, *request, scores)

    def solvers(self, sample: Sample, slots: Indices) -> Indices:
        groups = sample.individuals, sample.bounds, sample.case_bits
        return trials.solvers(self._pool, self._trials, slots, *groups)

    def standing(self, slots: Indices) -> tuple[Floats, int]:
        trials.finish(self._pool, self._trials, slots)
        passes = self._pool.passes.view(np.uint64).T.take(slots, axis=1)
        coverage = np.bitwise_count(np.bitwise_or.reduce(passes, axis=1)).sum()
        return np.bitwise_count(passes).sum(axis=0, dtype=float), int(coverage)

    def retrace(self, births: Births, wanted: np.ndarray) -> np.ndarray:
        trials.retrace(self._pool, self._trials, *births, wanted)
        return unpacked(self._pool.passes[births.slots[wanted]], self.cases)

    def mutation_columns(self, mutations: Records) -> dict[str, Any]:
        return edit_columns(self.scorer.language, mutations)

    def case_columns(self) -> dict[str, Any]:
        return self.scorer.task.columns()

    def describe_solution(self, slot: int, taxon: int) -> dict[str, str]:
        solution = self.program(slot)._replace(id=taxon)
        if (passed := self.scorer.score(solution)[0].sum()) < self.cases:
            message = "The solution passes the testing set, but only %d of %d training cases."
            log.warning(message, passed, self.cases)
        return {"solution": str(solution), "simplified": str(self.scorer.simplified(solution))}

    def program(self, slot: int) -> Program:
        code = self._pool.code[slot, : self._pool.lengths[slot]]
        return Program(self.scorer.language.decode(code))
