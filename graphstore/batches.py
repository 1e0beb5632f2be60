"""Cutting new taxa into batches of columns, which Neo4j takes faster than rows of maps."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

BATCH = 4_000
_SCORES_A_BATCH = 400_000


class Column(list[Any]):
    def __repr__(self) -> str:
        # The driver formats every parameter for its log, even when the log is off.
        return f"<{len(self)} values>"


def rows_a_batch(table: pa.Table) -> int:
    """Fewer than usual for phenotypes with many cases, to bound a transaction's memory."""
    cases = len(table["scores"][0]) if len(table) and "scores" in table.column_names else 1
    return max(1, min(BATCH, _SCORES_A_BATCH // cases))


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

    def stages(self) -> Iterator[list[Batch]]:
        """Batches, singly or in pairs. A taxon's parent is in its batch or in an earlier stage."""
        # Stages start small: a server that has just started needs many seconds for a full one.
        start, size = 0, BATCH // 8
        while start < len(self.ids):
            taxa, ids = self.taxa.slice(start, size), self.ids[start : start + size]
            start, size = start + size, min(size + BATCH // 8, 2 * BATCH)
            span = slice(*self._children.searchsorted([ids[0], ids[-1] + 1]))
            edges = self._parents[span], self._children[span]
            if len(ids) <= BATCH:
                yield [_batch(taxa, *edges)]
            elif (side := _unconnected_half(ids, *edges)) is not None:
                yield [_batch(taxa.filter(side), *edges), _batch(taxa.filter(~side), *edges)]
            else:
                yield [_batch(taxa.slice(0, BATCH), *edges)]
                yield [_batch(taxa.slice(BATCH), *edges)]


def _unconnected_half(
    ids: np.ndarray, parents: np.ndarray, children: np.ndarray
) -> np.ndarray | None:
    """A mask of about half the taxa that shares no edge or parent with the rest, if any does."""
    nodes = np.union1d(ids, parents)
    ends = nodes.searchsorted(parents), nodes.searchsorted(children)
    links = coo_array((np.ones(len(parents), bool), ends), shape=(len(nodes), len(nodes)))
    family = connected_components(links, directed=False)[1][nodes.searchsorted(ids)]
    last = np.abs(np.bincount(family).cumsum() - len(ids) / 2).argmin()
    side: np.ndarray = family <= last
    return side if 0.2 < side.mean() < 0.8 else None


def _batch(taxa: pa.Table, parents: np.ndarray, children: np.ndarray) -> Batch:
    ids = taxa["id"].to_numpy()
    ours = np.isin(children, ids)
    parents, children = parents[ours], ids.searchsorted(children[ours])
    positions = ids.searchsorted(parents)
    within = ids[positions] == parents
    return Batch(
        {name: Column(values) for name, values in taxa.to_pydict().items()},
        Column(positions[within].tolist()),
        Column(children[within].tolist()),
        children[~within].tolist(),
        parents[~within].tolist(),
    )
