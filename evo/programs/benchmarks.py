"""Four problems of the Program Synthesis Benchmark suites, with cases of our own making."""

from collections.abc import Callable, Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from phylolex.evo.programs.cases import SUBMIT_INTEGER, SUBMIT_NUMBER, Cases

TRAINING_CASES = 100
TESTING_CASES = 1000

type Inputs = tuple[int, ...]
type Between = Callable[[int, int], int]
"""Draws an integer between two others, both included."""


class Benchmark(NamedTuple):
    name: str
    inputs: int
    submissions: frozendict[str, str | None]
    answer: Callable[..., float | str]
    edge_cases: tuple[Inputs, ...]
    random_case: Callable[[Between, int], Inputs]
    """Also takes the case's place in its set, so that kinds of cases can come in fixed shares."""
    spellings: frozendict[str, str] = frozendict()
    """How the suites' files write a label, in lower case, where that is not the label itself."""

    def generate(self, seed: int) -> tuple[Cases, Cases]:
        """The training and the testing set. They share the edge cases and nothing else."""
        words = _random_words(seed)

        def between(low: int, high: int) -> int:
            return low + next(words) % (high - low + 1)

        used = set(self.edge_cases)

        def filled(size: int) -> Cases:
            cases = list(self.edge_cases)
            while len(cases) < size:
                if (case := self.random_case(between, len(cases))) not in used:
                    used.add(case)
                    cases.append(case)
            return Cases(np.array(cases, np.float64), tuple(self.answer(*case) for case in cases))

        return filled(TRAINING_CASES), filled(TESTING_CASES)


def _random_words(seed: int) -> Iterator[int]:
    # numpy promises that a bit generator's raw words never change; `Generator` has no such promise.
    source = np.random.SFC64(seed)
    while True:
        yield from source.random_raw(1024).tolist()


def _median(*numbers: float) -> float:
    return float(sorted(numbers)[1])


def _median_edges() -> Iterator[Inputs]:
    for numbers in (-1, 0, 1), (-100, -100, 100), (-100, 100, 100):
        yield from sorted(set(permutations(numbers)))
    for number in -100, 0, 100:
        yield number, number, number


def _random_median(between: Between, place: int) -> Inputs:
    different = (1, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3)[place % 11]
    numbers = _different_integers(between, different, -100, 100)
    if different == 2:
        odd_one_out = between(0, 2)
        return tuple(numbers[position == odd_one_out] for position in range(3))
    return tuple(numbers * (3 // different))


def _different_integers(between: Between, count: int, low: int, high: int) -> list[int]:
    numbers: list[int] = []
    while len(numbers) < count:
        if (number := between(low, high)) not in numbers:
            numbers.append(number)
    return numbers


def _small_or_large(n: float) -> str:
    return "small" if n < 1000 else "large" if n >= 2000 else "neither"


def _small_or_large_edges() -> Iterator[Inputs]:
    for boundary in 1000, 2000:
        for offset in -8, -5, -3, -2, -1, 0, 1, 2, 3, 5, 8:
            yield (boundary + offset,)
    for n in -10_000, -1500, 0, 1500, 10_000:
        yield (n,)


def _grade(a: float, b: float, c: float, d: float, score: float) -> str:
    if score >= a:
        return "A"
    return "B" if score >= b else "C" if score >= c else "D" if score >= d else "F"


def _grade_edges() -> Iterator[Inputs]:
    lowest, highest, widest = (3, 2, 1, 0), (100, 99, 98, 97), (100, 67, 33, 0)
    for thresholds in (85, 65, 45, 25), (53, 51, 49, 47), lowest, highest, widest:
        scores = {threshold + offset for threshold in thresholds for offset in (-1, 0, 1)}
        yield from ((*thresholds, score) for score in sorted(scores) if 0 <= score <= 100)


def _random_grade(between: Between, place: int) -> Inputs:
    return *sorted(_different_integers(between, 4, 0, 100), reverse=True), between(0, 100)


def _fizz_buzz(n: float) -> float | str:
    return "Fizz" * (n % 3 == 0) + "Buzz" * (n % 5 == 0) or float(n)


def _fizz_buzz_edges() -> Iterator[Inputs]:
    every_remainder, highest_of_each_kind = range(1, 16), (999_990, 999_998, 999_999, 1_000_000)
    return ((n,) for n in (*every_remainder, 29, 30, 31, *highest_of_each_kind))


def _labels(*labels: str) -> frozendict[str, str | None]:
    return frozendict({f"Submit{label[0].upper()}{label[1:]}": label for label in labels})


_ALL = (
    Benchmark(
        name="median",
        inputs=3,
        submissions=frozendict({SUBMIT_NUMBER: None}),
        answer=_median,
        edge_cases=tuple(_median_edges()),
        random_case=_random_median,
    ),
    Benchmark(
        name="small-or-large",
        inputs=1,
        submissions=_labels("small", "large", "neither"),
        answer=_small_or_large,
        edge_cases=tuple(_small_or_large_edges()),
        random_case=lambda between, _: (between(-10_000, 10_000),),
        spellings=frozendict({"": "neither"}),
    ),
    Benchmark(
        name="grade",
        inputs=5,
        submissions=_labels(*"ABCDF"),
        answer=_grade,
        edge_cases=tuple(_grade_edges()),
        random_case=_random_grade,
        spellings=frozendict({f"student has a {grade.lower()} grade.": grade for grade in "ABCDF"}),
    ),
    Benchmark(
        name="fizz-buzz",
        inputs=1,
        submissions=_labels("Fizz", "Buzz", "FizzBuzz") | {SUBMIT_INTEGER: None},
        answer=_fizz_buzz,
        edge_cases=tuple(_fizz_buzz_edges()),
        random_case=lambda between, _: (between(1, 1_000_000),),
    ),
)
BENCHMARKS = frozendict({benchmark.name: benchmark for benchmark in _ALL})
