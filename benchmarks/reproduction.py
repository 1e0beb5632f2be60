"""Make the runs of the first paper that a folder lacks, and print ours beside its results."""

import argparse
import itertools
import statistics
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import print_table
from phylolex.analysis import sweep
from phylolex.analysis.experiments.inference import fisher, holm, rank_sum
from phylolex.analysis.experiments.measures import SOLVED, default_measure

_PLANS = Path(__file__).parents[1] / "examples"
_PUBLISHED = tomllib.loads(Path(__file__).with_name("published.toml").read_text())
_SAMPLINGS, _ESTIMATORS = ("down-sample", "cohort"), ("none", "ancestor", "relative")
_RATES = (0.01, 0.05, 0.1, 0.5)
_PUBLISHED_RUNS, _ALPHA = 30, 0.05


class Place(NamedTuple):
    problem: str
    sampling: str
    rate: float
    estimator: str


class Cell(NamedTuple):
    ours: list[float]
    theirs: list[float]
    is_count: bool

    def figures(self) -> list[str]:
        if self.is_count:
            return [f"{sum(values):.0f}" for values in (self.ours, self.theirs)]
        medians = map(statistics.median, (self.ours, self.theirs))
        return [f"{median:,.0f}" if median > 100 else f"{median:g}" for median in medians]

    def p(self, first: list[float], second: list[float]) -> float:
        if self.is_count:
            return fisher(int(sum(first)), len(first), int(sum(second)), len(second)).p
        return rank_sum(first, second).p or 1.0


def _cells(results: list[dict[str, Any]], published: dict[str, Any]) -> dict[Place, Cell]:
    runs = defaultdict(list)
    for run in results:
        runs[Place(*(run["settings"][name] for name in Place._fields))].append(run)
    cells = {}
    for place, own in runs.items():
        measure, theirs = default_measure([place.problem]), published[place.problem][place.sampling]
        if place.sampling != "full":
            theirs = theirs[str(place.rate)][_ESTIMATORS.index(place.estimator)]
        if measure == SOLVED:
            theirs = [1] * theirs + [0] * (_PUBLISHED_RUNS - theirs)
        cells[place] = Cell([run[measure] for run in own], theirs, measure == SOLVED)
    return cells


def _print_grid(title: str, cells: dict[Place, Cell], problems: list[str]) -> None:
    def side(problem: str, sampling: str, index: int) -> list[str]:
        trios = [
            [cells[Place(problem, sampling, rate, each)] for each in _ESTIMATORS] for rate in _RATES
        ]
        shown = [*trios, [cells[Place(problem, "full", 1, "none")]]]
        return [" / ".join(cell.figures()[index] for cell in group) for group in shown]

    rows = [
        [f"{problem}, {sampling}" * (not index), who, *side(problem, sampling, index)]
        for problem, sampling in itertools.product(problems, _SAMPLINGS)
        for index, who in enumerate(("ours", "published"))
    ]
    print_table(title, ["", "", *(f"{rate:.0%}" for rate in _RATES), "full"], rows)


def _print_disagreements(cells: dict[Place, Cell]) -> None:
    raw = [cell.p(cell.ours, cell.theirs) for cell in cells.values()]
    rows = [
        [", ".join(map(str, place)), *cell.figures(), f"{p:.2g}", f"{corrected:.2g}"]
        for (place, cell), p, corrected in zip(cells.items(), raw, holm(raw), strict=True)
        if p < _ALPHA
    ]
    title = f"{len(rows)} of {len(cells)} cells differ at p < {_ALPHA}"
    print_table(title, ["cell", "ours", "published", "p", "after Holm"], rows)


def _print_findings(cells: dict[Place, Cell]) -> None:
    """Wherever two estimators differ in the published runs, whether ours lean the same way."""
    strata = {place[:3] for place in cells if place.sampling != "full"}
    findings, against = 0, []
    for stratum in sorted(strata):
        pairs = list(itertools.combinations(_ESTIMATORS, 2))
        sides = [[cells[Place(*stratum, estimator)] for estimator in pair] for pair in pairs]
        corrected = holm([a.p(a.theirs, b.theirs) for a, b in sides])
        for pair, (a, b), p in zip(pairs, sides, corrected, strict=True):
            if p is not None and p < _ALPHA:
                findings += 1
                if _lean(a.ours, b.ours) != _lean(a.theirs, b.theirs):
                    against.append(f"{', '.join(map(str, stratum))}: {' against '.join(pair)}")
    print(f"{findings - len(against)} of {findings} published differences have the same sign here.")
    print("".join(f"- {line}\n" for line in against))


def _lean(first: list[float], second: list[float]) -> int:
    balance = sum((a > b) - (a < b) for a, b in itertools.product(first, second))
    return (balance > 0) - (balance < 0)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reproduction", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the three studies go")
    parser.add_argument("plans", nargs="*", choices=list(_PUBLISHED), help="by default all")
    parser.add_argument("--cases", type=Path, help="the authors' case files")
    parser.add_argument("--replicates", type=int, help="in place of the plans' numbers")
    options = parser.parse_args()
    for name in options.plans or _PUBLISHED:
        results = sweep(
            options.folder / name,
            _PLANS / f"{name}.toml",
            cases=options.cases if name == "table-1" else None,
            replicates=options.replicates,
        )
        cells = _cells(results, _PUBLISHED[name])
        hours = sum(run["engine_seconds"] for run in results) / 3600
        title = f"{name}: {len(results) // len(cells)} runs a cell, {hours:.2f} CPU hours"
        _print_grid(title, cells, list(_PUBLISHED[name]))
        _print_disagreements(cells)
        _print_findings(cells)


if __name__ == "__main__":
    main()
