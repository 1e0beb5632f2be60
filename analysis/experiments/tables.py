"""A comparison as tables of text, for people to read in any format."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from phylolex.analysis.experiments.comparing import Comparison, successes_of, summary_of
from phylolex.analysis.experiments.conditions import text_of
from phylolex.analysis.experiments.measures import SOLVED
from phylolex.analysis.experiments.outcomes import Row
from phylolex.analysis.experiments.strata import Stratum

MISSING = "-"


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    """The first cell of each is a name, and the others are figures."""


class Section(NamedTuple):
    """What is said of one stratum."""

    title: str
    tables: list[Table]
    """The groups, and then the tests if there are any."""
    notes: list[str]


def introduction(comparison: Comparison) -> str:
    experiment = comparison.experiment
    shared = ", ".join(f"{name} {text_of(value)}" for name, value in experiment.common.items())
    return f"{len(experiment.runs):,} finished runs, by {experiment.by}. All have {shared}."


def legend(comparison: Comparison) -> str:
    tests = {test["test"] for _, tests in comparison.tests for test in tests}
    sentences = [
        f"* marks p below {comparison.alpha:g}, for pairs after Holm's correction in the stratum.",
        "Brackets hold 95% intervals, which are not corrected for multiplicity.",
    ]
    if "kruskal-wallis" in tests:
        sentences.append("Rank-sum tests follow only a significant Kruskal-Wallis test.")
    if "rank-sum" in tests:
        sentences.append(
            "A is the chance that a run of the first group has the higher value (Vargha-Delaney), "
            "and the shift is the median of their differences (Hodges-Lehmann)."
        )
    if "fisher" in tests:
        sentences.append(
            "Successes have Fisher's exact test, and each effect is the first group's against the "
            "second's."
        )
    return " ".join(sentences)


def sections(comparison: Comparison) -> Iterator[Section]:
    for stratum, tests in comparison.tests:
        tables = [_groups(stratum, comparison.experiment.by)]
        if pairs := [test for test in tests if test["test"] in ("rank-sum", "fisher")]:
            tables.append(_pairs(pairs, stratum.measure))
        yield Section(f"{stratum.title}: {stratum.measure}", tables, _notes(tests))


def _groups(stratum: Stratum, by: str) -> Table:
    is_count = stratum.measure == SOLVED
    rows = [
        [
            group.name,
            str(len(group.values)),
            *([str(successes_of(group))] if is_count else []),
            _interval(*summary_of(group, stratum.measure), is_share=is_count),
        ]
        for group in stratum.groups
    ]
    return Table([by, "runs", *(["solved", "share"] if is_count else ["median"])], rows)


def _pairs(tests: list[Row], measure: str) -> Table:
    is_count = measure == SOLVED
    second = "odds_ratio" if is_count else "shift"
    rows = [
        [
            pair_name(test),
            p_text(test["p"]),
            p_text(test["p_holm"]) + " *" * bool(test["significant"]),
            _interval(test["effect"], test["effect_low"], test["effect_high"], is_share=True),
            _interval(test[second], test[f"{second}_low"], test[f"{second}_high"]),
        ]
        for test in tests
    ]
    if is_count:
        return Table(["Fisher", "p", "Holm p", "difference", "odds ratio"], rows)
    return Table(["rank-sum", "p", "Holm p", "A", "shift"], rows)


def pair_name(test: Row) -> str:
    return f"{text_of(test['group'])} vs {text_of(test['baseline'])}"


def _notes(tests: list[Row]) -> list[str]:
    first, lines = tests[0], []
    if first["test"] == "kruskal-wallis" and first.get("p") is not None:
        lines.append(
            f"Kruskal-Wallis: H = {number(first['statistic'])}, p = {p_text(first['p'])}"
            f"{' *' * first['significant']}, epsilon squared = {first['effect']:.2f}."
        )
    concerned: dict[str, list[Row]] = {}
    for test in tests:
        for note in test["note"].split("; ") if test["note"] else ():
            concerned.setdefault(note, []).append(test)
    for note, own in concerned.items():
        if own[0].get("p") is None and "baseline" not in own[0] and first["note"].startswith(note):
            subject = "No test"
        elif len(own) < len(tests) and "baseline" in own[0]:
            subject = ", ".join(map(pair_name, own))
        else:
            subject = "Note"
        lines.append(f"{subject}: {note}.")
    return lines


def _interval(
    estimate: float | None, low: float | None, high: float | None, *, is_share: bool = False
) -> str:
    if estimate is None:
        return MISSING
    show = share if is_share else number
    return f"{show(estimate)} {bounds(low, high, show)}".strip()


def bounds(low: float | None, high: float | None, show: Callable[[float], str]) -> str:
    return "" if low is None or high is None else f"[{show(low)}, {show(high)}]"


def share(value: float) -> str:
    return f"{value:z.2f}"


def number(value: float) -> str:
    """Four significant digits, or all that are before the point."""
    return f"{value:z.0f}" if 1000 <= abs(value) < 1e15 else f"{value:z.4g}"


def p_text(value: float | None) -> str:
    return MISSING if value is None else f"{value:.3g}"
