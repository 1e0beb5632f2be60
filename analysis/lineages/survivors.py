"""The living and their ancestors: the part of a phylogeny that pruning leaves as it is."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from phylolex.analysis.lineages.findings import Number, UndefinedError
from phylolex.analysis.lineages.sweeps import add_up_subtrees
from phylolex.evo import PhylolexError
from phylolex.graphstore import ancestry
from phylolex.graphstore.needs import warn_if_living_is_assumed
from phylolex.graphstore.study import Run, tree_of
from phylolex.graphstore.tree import Tree

COLUMNS = ["origin_time", "destruction_time", "score", "phenotype"]
"""All that the statistics read of a run's taxa."""


def measured_tree(source: Run | Tree) -> Tree:
    """The tree, with a warning if its statistics will rest on an assumption."""
    if isinstance(source, Run):
        warn_if_living_is_assumed(source)
    return tree_of(source, COLUMNS)


def require_known(is_known: np.ndarray, what: str) -> None:
    if not is_known.all():
        raise UndefinedError(f"some taxa have no {what}" if is_known.any() else f"no {what}s")


class Survivors:
    """`time` is the present. By default it is a run's last generation, or the latest time here."""

    def __init__(self, tree: Tree, run: Run | None = None, time: Number | None = None) -> None:
        self.tree = tree
        self._time = run.generation if run and time is None else time
        self._origins = tree.numbers("origin_time")
        if time is not None and (not np.isfinite(time) or any(self._origins[tree.living] > time)):
            raise PhylolexError(f"the time {time} is infinite, or before a living taxon's origin")

    @classmethod
    def of(cls, source: Run | Tree, time: Number | None = None) -> Survivors:
        return cls(measured_tree(source), source if isinstance(source, Run) else None, time)

    @functools.cached_property
    def kept(self) -> np.ndarray:
        """Their mask in the tree."""
        if not self.tree.living.any():
            raise UndefinedError("no taxon is living")
        return self.tree.with_ancestors(self.tree.living)

    @functools.cached_property
    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        is_kept = self.kept[self.tree.children]
        return self.tree.parents[is_kept], self.tree.children[is_kept]

    @property
    def root_count(self) -> int:
        return int((self.kept & (self.tree.parent_counts == 0)).sum())

    @functools.cached_property
    def origins(self) -> np.ndarray:
        """Each origin time in the tree, once those of the survivors are found to be sound."""
        origins, (parents, children) = self._origins, self.edges
        require_known(np.isfinite(origins[self.kept]), "origin time")
        if (origins[children] < origins[parents]).any():
            raise UndefinedError("a taxon's origin is before its parent's")
        return origins

    @functools.cached_property
    def present(self) -> Number:
        latest = self.origins[self.kept].max()
        if self._time is not None:
            return self._time
        ends = self.tree.numbers("destruction_time")[self.kept]
        return float(ends[np.isfinite(ends)].max(initial=latest))

    @functools.cached_property
    def _mrcas(self) -> list[int]:
        if self.tree.has_several_parents:
            return [*itertools.islice(_search_for_mrcas(self.tree), 2)]
        return [*self.tree.mrcas_of_living()]

    @property
    def mrca(self) -> int:
        if self.kept.any() and not self._mrcas:
            raise UndefinedError("the living have no common ancestor")
        if len(self._mrcas) > 1:
            raise UndefinedError("the living have several most recent common ancestors")
        return int(self._mrcas[0])

    @functools.cached_property
    def crown(self) -> Crown:
        return Crown(self)


def _search_for_mrcas(tree: Tree) -> Iterator[int]:
    """In a few sweeps, where counting each taxon's living descendants would be quadratic.

    The latest candidate is an MRCA, or misses a living taxon, whose ancestors are then the only
    candidates. Drawing that taxon makes the search short whatever the order, and decides nothing.
    """
    downwards = tree.children[::-1].copy(), tree.parents[::-1].copy()
    candidates, rng = tree.with_ancestors(tree.living), np.random.default_rng(0)
    while candidates.any():
        latest = int(np.flatnonzero(candidates)[-1])
        descendants = ancestry.with_ancestors(*downwards, np.arange(len(tree)) == latest)
        if len(missed := np.flatnonzero(tree.living & ~descendants)):
            candidates &= tree.lineage(int(rng.choice(missed)))
        else:
            yield latest
            candidates &= ~tree.lineage(latest)


class Crown:
    """The survivors from their MRCA down, numbered from 0: a tree with two or more living."""

    def __init__(self, survivors: Survivors) -> None:
        tree, mrca = survivors.tree, survivors.mrca
        if tree.living.sum() < 2:
            raise UndefinedError("only one taxon is living")
        inside = survivors.kept & ~tree.lineage(mrca)
        below = np.flatnonzero(inside)
        if (tree.parent_counts[below] > 1).any():
            raise UndefinedError("a taxon has several parents")
        inside[mrca] = True
        self.positions = np.flatnonzero(inside)
        """Where its taxa are in the tree."""
        self.parent = np.append(0, (np.cumsum(inside) - 1)[tree.parent[below]])
        """The MRCA stands as its own parent, so that its edge has no length."""
        self.living = tree.living[self.positions]
        self.living_below = add_up_subtrees(self.parent, self.living * 1.0).astype(np.int64)
        self.child_counts = np.bincount(self.parent[1:], minlength=len(self.parent))

    def lengths(self, origins: np.ndarray) -> np.ndarray:
        """The time from the origin of each taxon's parent to its own."""
        own = origins[self.positions]
        lengths: np.ndarray = own - own[self.parent]
        return lengths
