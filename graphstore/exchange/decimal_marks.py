"""Telling decimal marks from the marks between thousands, in a table of text."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phylolex.evo import table_file
from phylolex.graphstore.exchange import cells
from phylolex.graphstore.exchange.source import PARENT_COLUMNS, column_key

_MEASURES = ("origin_time", "destruction_time", "score", "fitness")
_WORD = r"[^\d,.]*"  # such as inf or NA
_WITH_COMMA = rf"[-+]?\d+(?:,\d+)?(?:[eE][-+]?\d+)?|{_WORD}"
_GROUPED_BY_POINTS = rf"-?(?:0|[1-9]\d{{0,2}}(?:\.\d{{3}})*)|{_WORD}"


def with_decimal_points(
    columns: list[pa.Array], names: list[str], separator: str, place: Callable[[int], str]
) -> list[pa.Array]:
    """Where commas separate cells, 1,2 is likelier a pair, unless the column must hold numbers."""
    suspects = {
        at: columns[at]
        for at, key in enumerate(map(column_key, names))
        if key in _MEASURES or (separator != "," and key not in ("id", *PARENT_COLUMNS))
    }
    with_commas = [
        at
        for at, column in suspects.items()
        if cells.has_byte(column, ",") and cells.all_match(column, _WITH_COMMA)
    ]
    has_commas = table_file.has_decimal_commas(
        str(cell) for at in with_commas for cell in columns[at]
    )
    with_points = {
        at: column
        for at, column in suspects.items()
        if cells.has_byte(column, ".") and cells.all_match(column, rf"[-+\d.eE]*|{_WORD}")
    }
    if all(cells.all_match(column, _GROUPED_BY_POINTS) for column in with_points.values()):
        for at, column in with_points.items():
            for row in _doubtful_points(column, expects_commas=has_commas or separator == ";")[:1]:
                raise ValueError(
                    f"{place(row)}: the point in {names[at]} {str(column[row])!r} may mark "
                    "thousands or decimals; save numbers without grouping, in a CSV with commas"
                )
    return [
        pc.replace_substring(column, ",", ".") if has_commas and at in with_commas else column
        for at, column in enumerate(columns)
    ]


def _doubtful_points(column: pa.Array, *, expects_commas: bool) -> list[int]:
    """A writer of decimals that kept the last zero of 1.250 would not write 7 beside it."""
    if not expects_commas and not pc.any(pc.ascii_is_decimal(column)).as_py():
        return []
    pattern = r"\d\.\d" if expects_commas else r"\.\d\d0$"
    rows: list[int] = np.flatnonzero(cells.mask(pc.match_substring_regex(column, pattern))).tolist()
    return rows
