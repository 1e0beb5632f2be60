"""Cutting new taxa into batches of columns, which Neo4j takes faster than rows of maps."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa


class _Column(list[Any]):
    def __repr__(self) -> str:
        # The driver formats every parameter for its log, even when the log is off.
        return f"<{len(self)} values>"


class Batch(NamedTuple):
    columns: dict[str, list[Any]]
    parents: list[int]  # edges within the batch, as positions in it
    children: list[int]
    loose: list[int]  # the positions of taxa with a parent from before, and that parent's id
    earlier_parents: list[int]


class Additions:
    """New taxa in birth order, with their mutations and the edges that lead to them."""

    def __init__(self, taxa: pa.Table, edges: pa.Table, mutations: pa.Table) -> None:
        self.ids = taxa["id"].to_numpy()
        mutations = mutations.filter(np.isin(mutations["taxon"].to_numpy(), self.ids))
        starts = mutations["taxon"].to_numpy().searchsorted(self.ids)
        offsets = np.append(starts, len(mutations))
        for name in mutations.column_names[1:]:
            lists = pa.LargeListArray.from_arrays(offsets, mutations[name].combine_chunks())
            taxa = taxa.append_column(f"mutation_{name}", lists)
        self.taxa = taxa
        edges = edges.filter(np.isin(edges["child"].to_numpy(), self.ids))
        self._parents, self._children = edges["parent"].to_numpy(), edges["child"].to_numpy()

    def batch(self, start: int, size: int) -> Batch:
        ids = self.ids[start : start + size]
        edges = slice(*self._children.searchsorted([ids[0], ids[-1] + 1]))
        parents, children = self._parents[edges], ids.searchsorted(self._children[edges])
        positions = ids.searchsorted(parents)
        within = ids[positions] == parents
        columns = self.taxa.slice(start, size).to_pydict()
        return Batch(
            {name: _Column(values) for name, values in columns.items()},
            _Column(positions[within].tolist()),
            _Column(children[within].tolist()),
            children[~within].tolist(),
            parents[~within].tolist(),
        )
