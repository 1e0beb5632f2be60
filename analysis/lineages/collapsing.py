"""The tree of phenotypes: runs of neutral mutations, each drawn together into one taxon."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phylolex.analysis.lineages.survivors import COLUMNS
from phylolex.evo import PhylolexError
from phylolex.evo.jit import kernel
from phylolex.graphstore.study import Run, tree_of
from phylolex.graphstore.tree import NONE, Tree

_OF_THE_FIRST = ("id", "origin_time", "score", "phenotype")


def collapse_by_phenotype(source: Run | Tree) -> Tree:
    """Each connected stretch of equal phenotype as one taxon, named for the first of them.

    `collapsed_taxa` is how many it holds. It lives if any does, and else ends with the last.
    A taxon with several parents joins a stretch only if all of them are in it, as other merges
    could make a cycle. A taxon without a phenotype stays alone.
    """
    tree = tree_of(source, COLUMNS)
    if not has_phenotypes(tree):
        name = f"run {source.id}" if isinstance(source, Run) else "the tree"
        raise PhylolexError(f"{name} has no phenotypes to collapse by")
    phenotypes = phenotype_codes(tree, np.arange(len(tree)))
    first, depth = _stretches(tree.parents, tree.children, phenotypes)
    is_first = first == np.arange(len(tree))
    stretch = (np.cumsum(is_first) - 1)[first]
    living = np.bincount(stretch, tree.living) > 0

    present = [name for name in _OF_THE_FIRST if name in tree.taxa.column_names]
    columns = {name: tree.taxa[name].filter(is_first) for name in present}
    if "destruction_time" in tree.taxa.column_names:
        columns["destruction_time"] = _last_ends(tree.taxa["destruction_time"], stretch, living)
    columns |= {"depth": depth[is_first], "living": living, "collapsed_taxa": np.bincount(stretch)}

    between = is_first[tree.children]
    parents, children = first[tree.parents[between]], tree.children[between]
    if tree.has_several_parents:
        distinct = np.sort(np.unique(children * len(tree) + parents, return_index=True)[1])
        parents, children = parents[distinct], children[distinct]
    edges = pa.table({"parent": tree.ids[parents], "child": tree.ids[children]})
    return Tree(pa.table(columns), edges, living_is_assumed=tree.living_is_assumed)


def stretch_of(whole: Tree, position: int, collapsed: Tree) -> int:
    """The id of the stretch that holds a taxon of the whole tree."""
    lineage = whole.ids[whole.lineage(position)]
    return int(lineage[np.isin(lineage, collapsed.ids)][-1])


def has_phenotypes(tree: Tree) -> bool:
    return "phenotype" in tree.taxa.column_names and tree.taxa["phenotype"].null_count < len(tree)


def phenotype_codes(tree: Tree, positions: np.ndarray) -> np.ndarray:
    """The phenotypes of these taxa, numbered from 0 as they appear, or NONE."""
    if not has_phenotypes(tree):
        return np.full(len(positions), NONE)
    encoded = pc.dictionary_encode(tree.taxa["phenotype"].take(positions).combine_chunks())
    codes: np.ndarray = encoded.indices.fill_null(NONE).to_numpy().astype(np.int64)
    return codes


def _last_ends(ends: pa.ChunkedArray, stretch: np.ndarray, living: np.ndarray) -> pa.Array:
    """Missing for a stretch that lives, and where the end of any of its taxa is unknown."""
    if ends.null_count == len(ends):
        return pa.nulls(len(living), ends.type)
    known = ends.fill_null(0).to_numpy()
    last = np.full(len(living), known.min())
    np.maximum.at(last, stretch, known)
    return pa.array(last, mask=living | (np.bincount(stretch, ends.is_null().to_numpy()) > 0))


@kernel
def _stretches(
    parents: np.ndarray, children: np.ndarray, phenotypes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The first taxon of each taxon's stretch, and that stretch's depth."""
    first, depth = np.empty_like(phenotypes), np.empty_like(phenotypes)
    edge = 0
    for taxon in range(len(phenotypes)):
        joined, deepest = NONE, -1
        while edge < len(children) and children[edge] == taxon:
            above = first[parents[edge]]
            is_same = phenotypes[above] == phenotypes[taxon] != NONE
            joined = above if is_same and (deepest < 0 or joined == above) else NONE
            deepest = max(deepest, depth[above])
            edge += 1
        first[taxon] = taxon if joined == NONE else joined
        depth[taxon] = deepest + (joined == NONE)
    return first, depth
