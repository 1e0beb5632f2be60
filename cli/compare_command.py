"""The `compare` command."""

import textwrap
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from phylolex.analysis.experiments.comparing import ALPHA, Comparison, comparison_of
from phylolex.analysis.experiments.measures import MEASURES
from phylolex.analysis.experiments.tables import Table, introduction, legend, sections
from phylolex.cli.options import AsJson, StudyFolder
from phylolex.cli.output import CONTROL_CHARACTERS, print_json
from phylolex.graphstore.imports import hidden

Factor = Annotated[
    str, Parameter(help="The setting whose values are compared. The others define the strata.")
]
Measure = Annotated[
    str | None,
    Parameter(
        help=f"The result to compare: {', '.join(MEASURES)}. By default solved for programs, "
        "coverage on contradictory-objectives, and else best_score."
    ),
]
Alpha = Annotated[float, Parameter(help="The significance level.")]
Out = Annotated[Path | None, Parameter(help="A .csv, .md or .tex file to write.")]

_WIDTH = 100


def compare(
    study: StudyFolder,
    /,
    *,
    by: Factor = "estimator",
    measure: Measure = None,
    alpha: Alpha = ALPHA,
    out: Out = None,
    json: AsJson = False,
) -> None:
    """Test the differences between a study's conditions. Only finished runs count."""
    with hidden("pandas"):  # pyarrow imports it if it can
        comparison = comparison_of(study, by, measure, alpha, out)
    if json:
        print_json(comparison.rows())
    else:
        for line in _summary(comparison):
            print(line.translate(CONTROL_CHARACTERS))


def _summary(comparison: Comparison) -> list[str]:
    lines = textwrap.wrap(introduction(comparison), _WIDTH)
    for section in sections(comparison):
        groups, *pairs = map(_aligned, section.tables)
        body = [*groups, *section.notes, *(line for table in pairs for line in table)]
        lines += ["", section.title, *(f"  {line}" for line in body)]
    return [*lines, "", *textwrap.wrap(legend(comparison), _WIDTH)]


def _aligned(table: Table) -> list[str]:
    rows = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
