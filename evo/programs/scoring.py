"""Scoring and simplifying single programs, outside a run."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from phylolex.evo.bits import unpacked
from phylolex.evo.errors import PhylolexError
from phylolex.evo.lanes import lane_matrix
from phylolex.evo.programs.cases import Task
from phylolex.evo.programs.machine import NO_ANSWER, PAGE
from phylolex.evo.programs.memory import ANSWER, ANSWER_VALUE
from phylolex.evo.programs.program import MAX_LENGTH, Program
from phylolex.evo.programs.tasks import make_task
from phylolex.evo.programs.trials import make_trials, run_page
from phylolex.evo.programs.words import Code, Language

# Trying every pair of instructions takes a time that grows with the square of the length.
_LONGEST_FOR_PAIRS = 128
_SOURCES = ("train", "test", "cases", "case_seed")


class Scorer:
    def __init__(self, task: Task, settings: dict[str, Any]) -> None:
        max_steps, tolerance = settings["max_steps"], settings.get("tolerance", 0.0)
        self.task = task
        self.language = Language(task.submissions)
        self.trials = make_trials(task, MAX_LENGTH, max_steps, tolerance)
        self._training = range(self.trials.training_pages)
        self._testing = range(len(self._training), len(self.trials.lanes) - 1)
        self._code = lane_matrix(1, MAX_LENGTH, np.int64)

    def _encode(self, program: Program) -> Code:
        if len(program.instructions) > MAX_LENGTH:
            raise PhylolexError(f"program {program.id} is over {MAX_LENGTH:,} instructions long")
        return self.language.encode(program.instructions)

    def _run(self, code: Code, pages: range) -> Iterator[int]:
        self._code[0, : len(code)] = code
        return (run_page(self.trials, self._code, len(code), page) for page in pages)

    def score(self, program: Program) -> tuple[np.ndarray, bool]:
        """1 or 0 for each training case, and whether the program passes every testing case."""
        code = self._encode(program)
        passed = np.fromiter(self._run(code, self._training), np.int64)
        solves = self._keeps(code, self._testing, self.trials.lanes)
        return unpacked(passed, len(self.task.training.outputs)), solves

    def outputs(self, program: Program) -> list[float | str | None]:
        """The last submission on each training case: a number, a label, or None."""
        values, found = self.trials.machine.values, []
        for _ in self._run(self._encode(program), self._training):
            found += values[[ANSWER, ANSWER_VALUE], :PAGE].T.tolist()
        names, labels = self.language.names, self.task.submissions
        return [
            None if answer == NO_ANSWER else labels[names[answer]] or value
            for answer, value in found[: len(self.task.training.outputs)]
        ]

    def _keeps(self, code: Code, pages: range, required: Code) -> bool:
        results = zip(pages, self._run(code, pages), strict=True)
        return not any(required[page] & ~passed for page, passed in results)

    def simplified(self, program: Program) -> Program:
        """The program less all that can go without its failing a case that it passed."""
        code, pages = self._encode(program), range(self._testing.stop)
        required = np.fromiter(self._run(code, pages), np.int64)
        while True:
            before = len(code)
            for size in (max(1, before >> halvings) for halvings in range(before.bit_length())):
                for end in range(len(code), 0, -size):
                    rest = np.concatenate((code[: max(0, end - size)], code[end:]))
                    code = rest if len(rest) and self._keeps(rest, pages, required) else code
            if 2 < len(code) == before <= _LONGEST_FOR_PAIRS:
                # An opener and its Close, say, can only go together.
                rests = (np.delete(code, pair) for pair in itertools.combinations(range(before), 2))
                code = next((rest for rest in rests if self._keeps(rest, pages, required)), code)
            if len(code) == before:
                return program._replace(instructions=self.language.decode(code))


def scorer_for(settings: dict[str, Any]) -> tuple[Scorer, dict[str, Any]]:
    """The scorer that the settings ask for, and the settings with the cases in place of paths."""
    sources = {name: settings[name] for name in _SOURCES if name in settings}
    task, files = make_task(settings["problem"], **sources)
    dropped = _SOURCES if len(files) == 2 else _SOURCES[:-1]
    recorded = {name: value for name, value in settings.items() if name not in dropped} | files
    recorded |= task.digests()
    recorded["operations"] = list(task.submissions)
    recorded["labels"] = [label or "" for label in task.submissions.values()]
    return Scorer(task, settings), recorded
