"""What turns one table into another, row by row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Difference(NamedTuple):
    new: pa.Table
    changed: pa.Table
    gone: pa.Table


def difference(old: pa.Table, new: pa.Table, keys: Sequence[str]) -> Difference:
    """Rows are matched by `keys`, and compared in the columns of `old`. They keep their order."""
    if not (len(old) and len(new)):
        return Difference(new, new.select(old.column_names).slice(0, 0), old)
    was, now = _matching_rows(old, new, keys)
    is_gone, is_new = np.ones(len(old), bool), np.ones(len(new), bool)
    is_gone[was] = is_new[now] = False
    is_changed = np.zeros(len(new), bool)
    for name in set(old.column_names).difference(keys):
        before, after = old[name].take(was), new[name].take(now)
        differs = pc.coalesce(
            pc.not_equal(before, after), pc.xor(before.is_null(), after.is_null())
        )
        is_changed[now[differs.to_numpy()]] = True
    changed = new.select(old.column_names).filter(is_changed)
    return Difference(new.filter(is_new), changed, old.filter(is_gone))


def _matching_rows(
    old: pa.Table, new: pa.Table, keys: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    sides = {"was": np.arange(len(old))}, {"now": np.arange(len(new))}
    for key in keys:
        # Joining on numbers spares a copy of each id for each of millions of edges.
        encoded = [table[key].combine_chunks().dictionary_encode() for table in (old, new)]
        unified = pa.chunked_array(encoded).unify_dictionaries()
        for side, codes in zip(sides, unified.chunks, strict=True):
            side[key] = codes.indices
    pairs = pa.table(sides[1]).join(pa.table(sides[0]), list(keys), join_type="inner")
    return pairs["was"].to_numpy(), pairs["now"].to_numpy()
