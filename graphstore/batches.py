"""Cutting new taxa into batches of columns, which Neo4j takes faster than rows of maps."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from phylolex.graphstore.tree import Tree
lazy from phylolex.graphstore import ancestry

BATCH = 4_000
_BYTES_A_BATCH = 4_000_000  # an imported taxon may hold a whole genome
_NOT_PROPERTIES = ("phenotype", "living")  # an edge and a label
_SCORES_A_BATCH = 400_000


class Column(list[Any]):
    def __repr__(self) -> str:
        # The driver formats every parameter for its log, even when the log is off.
        return f"<{len(self)} values>"


def rows_a_batch(table: pa.Table) -> int:
    """Fewer than usual for phenotypes with many cases, to bound a transaction's memory."""
    has_scores = "scores" in table.column_names
    cases = pc.max(pc.list_value_length(table["scores"])).as_py() if has_scores else None
    return max(1, min(BATCH, _SCORES_A_BATCH // (cases or 1)))


def taxon_properties(taxa: pa.Table, mutations: pa.Table) -> list[str]:
    """The names of all that the loader sets on a taxon."""
    columns = [name for name in taxa.column_names if name not in _NOT_PROPERTIES]
    lists = [f"mutation_{name}" for name in mutations.column_names[1:]]
    return [*columns, *lists, "run", "jump", "living_descendants"]


class Batch(NamedTuple):
    columns: dict[str, list[Any]]
    parents: list[int]  # edges within the batch, as places in it
    children: list[int]
    loose: list[int]  # the places of taxa with a parent from before, and that parent's id
    earlier_parents: list[int]
    living: list[int]
    founders: list[int]


class Additions:
    """A tree's new taxa, parents first, with their mutations and the edges that lead to them."""

    def __init__(self, tree: Tree, mutations: pa.Table, is_new: np.ndarray) -> None:
        self._tree, self._new = tree, np.flatnonzero(is_new)
        jumps = ancestry.jumps(tree.parent, tree.depth, tree.parent_counts)[self._new]
        properties = [name for name in tree.taxa.column_names if name not in _NOT_PROPERTIES]
        taxa = tree.taxa.select(properties).filter(is_new)
        taxa = taxa.append_column("jump", pa.array(tree.ids[jumps], mask=jumps < 0))
        ids = tree.ids[self._new]  # in order, where there are mutations
        mutations = mutations.filter(np.isin(mutations["taxon"].to_numpy(), ids))
        offsets = np.append(mutations["taxon"].to_numpy().searchsorted(ids), len(mutations))
        for name in mutations.column_names[1:]:
            lists = pa.LargeListArray.from_arrays(offsets, mutations[name].combine_chunks())
            taxa = taxa.append_column(f"mutation_{name}", lists)
        self.taxa = taxa
        leads_to_new = is_new[tree.children]
        self._parents, self._children = tree.parents[leads_to_new], tree.children[leads_to_new]

    def stages(self) -> Iterator[list[Batch]]:
        """Batches, singly or in pairs. A taxon's parents are in its batch or in earlier stages."""
        full = max(8, min(BATCH, _BYTES_A_BATCH * len(self.taxa) // max(self.taxa.nbytes, 1)))
        # Stages start small: a server that has just started needs many seconds for a full one.
        start, size = 0, full // 8
        while start < len(self._new):
            taxa, new = self.taxa.slice(start, size), self._new[start : start + size]
            start, size = start + size, min(size + full // 8, 2 * full)
            span = slice(*self._children.searchsorted([new[0], new[-1] + 1]))
            edges = self._parents[span], self._children[span]
            if len(new) <= full:
                yield [self._batch(taxa, new, *edges)]
            elif (side := _unconnected_half(new, *edges)) is not None:
                yield [self._batch(taxa.filter(half), new[half], *edges) for half in (side, ~side)]
            else:
                yield [self._batch(taxa.slice(0, full), new[:full], *edges)]
                yield [self._batch(taxa.slice(full), new[full:], *edges)]

    def _batch(
        self, taxa: pa.Table, new: np.ndarray, parents: np.ndarray, children: np.ndarray
    ) -> Batch:
        ours = np.isin(children, new)
        parents, children = parents[ours], new.searchsorted(children[ours])
        places = new.searchsorted(parents)
        within = new[places] == parents
        return Batch(
            {name: Column(values) for name, values in taxa.to_pydict().items()},
            Column(places[within].tolist()),
            Column(children[within].tolist()),
            children[~within].tolist(),
            self._tree.ids[parents[~within]].tolist(),
            Column(np.flatnonzero(self._tree.living[new]).tolist()),
            Column(np.flatnonzero(self._tree.parent_counts[new] == 0).tolist()),
        )


def _unconnected_half(
    taxa: np.ndarray, parents: np.ndarray, children: np.ndarray
) -> np.ndarray | None:
    """A mask of about half the taxa that shares no edge or parent with the rest, if any does."""
    nodes = np.union1d(taxa, parents)
    ends = nodes.searchsorted(parents), nodes.searchsorted(children)
    links = coo_array((np.ones(len(parents), bool), ends), shape=(len(nodes), len(nodes)))
    family = connected_components(links, directed=False)[1][nodes.searchsorted(taxa)]
    last = np.abs(np.bincount(family).cumsum() - len(taxa) / 2).argmin()
    side: np.ndarray = family <= last
    return side if 0.2 < side.mean() < 0.8 else None
