"""Lineages through time."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from phylolex.analysis.lineages.findings import Statistics, UndefinedError
from phylolex.analysis.lineages.survivors import Survivors, require_known
from phylolex.evo import PhylolexError
from phylolex.graphstore.study import Run
from phylolex.graphstore.tree import Tree

type Spans = tuple[np.ndarray, np.ndarray]
"""When things begin, and when they end. Neither is in order, and what lasts has no end."""


def lineages_through_time(source: Run | Tree, times: ArrayLike | None = None) -> pd.DataFrame:
    """Counts at each of `times`, or at each time when one may change, and at the present.

    `surviving_lineages` counts the taxa that were then the latest ancestor of a living taxon, and
    `surviving_branches` the edges that lead to the living, as for a tree of species. Neither is
    the diversity at that time. `taxa_alive` is, and needs a run's whole history. A column that
    is undefined is missing, and `attrs["missing"]` says why.
    """
    survivors = Survivors.of(source)
    spans = Statistics()
    spans.measure(["surviving_lineages"], lambda: [_lineages(survivors)])
    spans.measure(["surviving_branches"], lambda: [_branches(survivors)])
    spans.measure(["taxa_alive"], lambda: [_lives(source, survivors.tree)])
    known = [span for span in spans.values() if span]
    if not known:
        reason = spans.missing["surviving_lineages"]
        raise UndefinedError(f"lineages through time are undefined: {reason}")
    moments = _changes(known, survivors) if times is None else _checked(times)
    counts = {name: _counts(span, moments) for name, span in spans.items()}
    frame = pd.DataFrame({"time": moments} | counts)
    frame.attrs["missing"] = spans.missing
    return frame


def _lineages(survivors: Survivors) -> Spans:
    """An extinct taxon carries a lineage until the last of its surviving children is born."""
    origins, (parents, children) = survivors.origins, survivors.edges
    last_births = np.full(len(origins), -np.inf)
    np.maximum.at(last_births, parents, origins[children])
    return origins[survivors.kept], last_births[survivors.kept & ~survivors.tree.living]


def _branches(survivors: Survivors) -> Spans:
    origins, (parents, children) = survivors.origins, survivors.edges
    return np.append(origins[parents], origins[survivors.tree.living]), origins[children]


def _lives(source: Run | Tree, tree: Tree) -> Spans:
    if not isinstance(source, Run) or source.history != "all":
        is_pruned = isinstance(source, Run) and source.history == "pruned"
        doubt = "is pruned" if is_pruned else "may be pruned"
        raise UndefinedError(f"it needs the whole history, and this tree {doubt}")
    origins = tree.numbers("origin_time")
    ends = tree.numbers("destruction_time")[~tree.living]
    if not tree.has_lifespans:
        require_known(np.isfinite(origins), "origin time")
        require_known(np.isfinite(ends), "destruction time")
        raise UndefinedError("a taxon's destruction is before its origin")
    return origins, ends


def _changes(spans: list[Spans], survivors: Survivors) -> np.ndarray:
    moments = np.concatenate([times for span in spans for times in span])
    if len(spans) > 1:  # the survivors' times are sound
        moments = np.append(moments, survivors.present)
    moments = np.unique(moments)
    is_whole = survivors.tree.taxa["origin_time"].type == "int64" and not (moments % 1).any()
    return moments.astype(np.int64) if is_whole else moments


def _checked(times: ArrayLike) -> np.ndarray:
    moments = np.atleast_1d(times)
    if moments.ndim > 1 or moments.dtype.kind not in "iuf" or np.isnan(moments).any():
        raise PhylolexError("times must be a list of numbers")
    return moments


def _counts(spans: Spans | None, moments: np.ndarray) -> pd.arrays.IntegerArray:
    if spans is None:
        return pd.arrays.IntegerArray(np.zeros(len(moments), int), np.ones(len(moments), bool))
    begun, ended = (np.sort(times).searchsorted(moments, "right") for times in spans)
    return pd.arrays.IntegerArray(begun - ended, np.zeros(len(moments), bool))
