"""All the metrics of a phylogeny, by name."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from phylolex.analysis.lineages.balance import colless_like_indices, sackin_index
from phylolex.analysis.lineages.collapsing import collapse_by_phenotype, has_phenotypes, stretch_of
from phylolex.analysis.lineages.diversity import distinctiveness_of_living, pairwise_distance
from phylolex.analysis.lineages.findings import Number, Statistics
from phylolex.analysis.lineages.lineage import LINEAGE_METRICS, measure_lineage
from phylolex.analysis.lineages.survivors import Survivors, measured_tree, require_known
from phylolex.graphstore.study import Run
from phylolex.graphstore.tree import Tree


def tree_statistics(
    source: Run | Tree, *, collapse: bool = False, time: Number | None = None
) -> Statistics:
    """The recorded tree's counts, and the metrics of the living and of the winner's lineage.

    With `collapse` they are those of the tree collapsed by phenotype. `time` is the present, for
    distinctiveness. A metric that the tree does not define is None, and `.missing` says why.
    """
    run = source if isinstance(source, Run) else None
    if run and run.history == "none":
        return _nothing("the run recorded no history")
    tree = whole = measured_tree(source)
    if collapse:
        if not has_phenotypes(whole):
            return _nothing("no phenotypes to collapse by")
        tree = collapse_by_phenotype(whole)
    found, survivors = Statistics(), Survivors(tree, run, time)
    with np.errstate(over="ignore", invalid="ignore"):  # `measure` reports what is not finite
        for names, metric in _METRICS.items():
            found.measure(names, functools.partial(metric, survivors))
    if not run or (winner := run.result["winner"]) is None:
        found.omit(LINEAGE_METRICS, "no winner")
    elif collapse:
        [position] = whole.positions(np.array([winner]))
        measure_lineage(found, tree, stretch_of(whole, position, tree), None)
    else:
        measure_lineage(found, tree, winner, run)
    return found


def _nothing(reason: str) -> Statistics:
    found = Statistics()
    found.omit(METRICS, reason)
    return found


def _shape(survivors: Survivors) -> list[int]:
    tree = survivors.tree
    masks = tree.living, tree.parent_counts == 0, tree.child_counts == 0
    return [len(tree), *(int(mask.sum()) for mask in masks), int(tree.depth.max(initial=0))]


def _mrca(survivors: Survivors) -> list[int]:
    return [int(column[survivors.mrca]) for column in (survivors.tree.ids, survivors.tree.depth)]


def _mrca_time(survivors: Survivors) -> list[Number]:
    tree, mrca = survivors.tree, survivors.mrca
    is_known = np.isfinite(tree.numbers("origin_time"))
    if not is_known[mrca]:
        require_known(is_known[survivors.kept], "origin time")
    return [tree.taxa["origin_time"][mrca].as_py()]


def _diversity_in_time(survivors: Survivors) -> list[float]:
    parents, children = survivors.edges
    return [float((survivors.origins[children] - survivors.origins[parents]).sum())]


def _distance_in_edges(survivors: Survivors) -> Sequence[Any]:
    return pairwise_distance(survivors.crown, np.ones(len(survivors.crown.parent), bool))


def _distance_in_branches(survivors: Survivors) -> Sequence[Any]:
    crown = survivors.crown
    return pairwise_distance(crown, crown.living | (crown.child_counts > 1))


def _distance_in_time(survivors: Survivors) -> Sequence[Any]:
    return pairwise_distance(survivors.crown, survivors.crown.lengths(survivors.origins))


def _distinctiveness(survivors: Survivors) -> list[Number]:
    shares = distinctiveness_of_living(survivors)
    return [*map(float, (shares.mean(), shares.sum(), shares.var(ddof=1))), survivors.present]


def _moments(name: str) -> tuple[str, ...]:
    return f"mean_{name}", f"sum_{name}", f"variance_{name}"


_METRICS: frozendict[tuple[str, ...], Callable[[Survivors], Sequence[Any]]] = frozendict(
    {
        ("taxa", "living_taxa", "roots", "leaves", "max_depth"): _shape,
        ("surviving_roots",): lambda survivors: [survivors.root_count],
        ("mrca", "mrca_depth"): _mrca,
        ("mrca_time",): _mrca_time,
        ("phylogenetic_diversity",): lambda survivors: [len(survivors.edges[0])],
        ("phylogenetic_diversity_in_time",): _diversity_in_time,
        _moments("pairwise_distance"): _distance_in_edges,
        _moments("pairwise_distance_in_branches"): _distance_in_branches,
        _moments("pairwise_distance_in_time"): _distance_in_time,
        (*_moments("evolutionary_distinctiveness"), "distinctiveness_time"): _distinctiveness,
        ("sackin_index",): lambda survivors: [sackin_index(survivors.crown)],
        ("colless_like_index", "colless_like_index_mir"): lambda survivors: colless_like_indices(
            survivors.crown
        ),
    }
)
METRICS = (*(name for names in _METRICS for name in names), *LINEAGE_METRICS)
