"""What the rules of every kind of record are written with."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phylolex.graphstore.record import MANIFEST, Record

_SCORES = (pa.large_list(pa.float64()), pa.large_list(pa.uint8()))

type Types = Mapping[str, pa.DataType | tuple[pa.DataType, ...]]


class BrokenRuleError(Exception):
    """Its arguments are a table's name or MANIFEST, and what is wrong with that."""


def require(holds: object, part: str, otherwise: str) -> None:
    """`holds` may be an array, which must be true throughout."""
    if not (holds.all() if isinstance(holds, np.ndarray) else holds):
        raise BrokenRuleError(part, otherwise)


def require_stated(record: Record, figures: Mapping[str, Any]) -> None:
    """The result must give these figures as the tables do."""
    for name, figure in figures.items():
        message = f"its result's {name!r} should be {figure}, as in the tables"
        require(record.result[name] == figure, MANIFEST, message)


def require_keys(values: Mapping[str, Any], keys: Iterable[str]) -> None:
    for key in keys:
        require(key in values, MANIFEST, f"it lacks {key!r}")


def types_of(schema: pa.Schema) -> dict[str, pa.DataType]:
    return dict(zip(schema.names, schema.types, strict=True))


def typed_table(
    record: Record, name: str, types: Types, gaps: Container[str] = (), *, more: bool = False
) -> pa.Table:
    """The table, if it has these columns, and missing values only in `gaps`."""
    require(record.manifest["tables"].get(name), MANIFEST, f"it lists no table {name}")
    # Sorting the files of mutations would take longer than all their rules.
    table = Record.table(record, name) if name == "mutations" else record.table(name)
    names = table.column_names[: len(types)] if more else table.column_names
    require(names == list(types), name, f"its columns should be {', '.join(types)}")
    for column, allowed in types.items():
        allowed = allowed if isinstance(allowed, tuple) else (allowed,)
        require(table[column].type in allowed, name, f"its {column} should be {allowed[0]}")
        require(column in gaps or not table[column].null_count, name, f"its {column} has gaps")
    table.validate(full=True)
    return table


def within(values: np.ndarray, low: float, high: float) -> bool:
    """Both ends count, and NaN is within nothing."""
    return not len(values) or bool(low <= values.min() and values.max() <= high)


def is_increasing(values: np.ndarray) -> bool:
    return bool((values[1:] > values[:-1]).all())


def rows_of(wanted: np.ndarray, ids: np.ndarray, part: str) -> np.ndarray:
    """Where the wanted taxa are among these increasing ids."""
    message = "it names a taxon that is not recorded"
    require(within(wanted, ids[0], ids[-1]) if len(ids) else not len(wanted), part, message)
    if not len(ids) or int(ids[-1]) - int(ids[0]) == len(ids) - 1:
        return np.asarray(wanted - ids[:1].sum())
    rows = ids.searchsorted(wanted)
    require(ids[rows] == wanted, part, message)
    return rows


def sums_from_roots(values: np.ndarray, parents: np.ndarray) -> np.ndarray | None:
    """Each node's value plus its ancestors', or None if there is a cycle. A root's parent is -1."""
    sums, above = np.append(values, 0), np.append(parents, -1)
    for _ in range(len(sums).bit_length() + 1):  # each round doubles the reach
        if above.max() < 0:
            return sums[:-1]
        sums, above = sums + sums[above], above[above]
    return None


def checked_phenotypes(record: Record, cases: int | None, more_types: Types) -> pa.Table:
    """The table `phenotypes`, if each has one score on each of the `cases`."""
    types: Types = {"id": pa.string(), "score": pa.float64(), "scores": _SCORES, **more_types}
    table = typed_table(record, "phenotypes", types, gaps={"genome"})
    if not len(table):
        return table
    require(len(pc.unique(table["id"])) == len(table), "phenotypes", "an id is there twice")
    widths = pc.list_value_length(table["scores"]).to_numpy()
    width = max(1, widths[0]) if cases is None else cases
    require(widths == width, "phenotypes", f"each should have {width} scores")
    for chunk in table["scores"].chunks:
        require(not (cells := chunk.flatten()).null_count, "phenotypes", "a score is missing")
        low, high = (0, 1) if cells.type == pa.uint8() else (-np.inf, np.inf)
        require(within(cells.to_numpy(), low, high), "phenotypes", "a score is out of range")
    return table
