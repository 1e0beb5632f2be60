"""Bringing a run's tree level with its record in the study.

Only the difference is sent: new taxa parents first, then changes, then deletions leaves first. So
every transaction leaves a whole tree, and a load may be cut off or repeated at any point.
"""

from typing import Any, NamedTuple

import numpy as np

from phylolex.graphstore.batches import Additions
from phylolex.graphstore.connection import Graph
from phylolex.graphstore.progress import ProgressBar
from phylolex.graphstore.study import Run
from phylolex.graphstore.tree_writer import TreeWriter

_CHANGING_COLUMNS = ["id", "destruction_time", "offspring", "child_taxa", "members"]
_PAGE = 250_000
_TAXA_PRESENT = """
MATCH (t:Taxon {run: $run}) USING INDEX SEEK t:Taxon(run, id) WHERE t.id > $after
WITH t ORDER BY t.run, t.id LIMIT $page
RETURN collect(t.id), collect(CASE WHEN t.destruction_time IS NULL THEN t.id END),
       collect(CASE WHEN NOT ()-[:PARENT_OF]->(t) THEN t.id END),
       collect(CASE WHEN $phenotypes AND NOT (t)-[:HAS_PHENOTYPE]->() THEN t.id END)"""


class _Present(NamedTuple):
    """What the graph holds of a run, at a revision."""

    revision: int
    taxa: np.ndarray
    living: np.ndarray
    parentless: np.ndarray  # roots, and taxa whose parent or edge a user deleted
    unmeasured: np.ndarray  # taxa that lack the phenotype which the record has


class TreeLoader:
    """Remembers what it last sent, so that following a growing run costs only the difference."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._present: dict[str, _Present] = {}

    def load(self, run: Run, bar: ProgressBar) -> None:
        taxa, edges, mutations = map(run.table, ("taxa", "edges", "mutations"))
        writer = TreeWriter(self._graph, run, _description(run))
        present = self._look(run, writer.revision)
        ids = taxa["id"].to_numpy()
        living = ids[taxa["destruction_time"].is_null().to_numpy(zero_copy_only=False)]
        is_new = ~np.isin(ids, present.taxa)
        changed = taxa.select(_CHANGING_COLUMNS).filter(
            ~is_new & np.isin(ids, np.concatenate((present.living, living)))
        )
        bar.update(len(ids) - int(is_new.sum()))
        writer.add(Additions(taxa.drop_columns("phenotype").filter(is_new), edges, mutations), bar)
        writer.link(edges.filter(np.isin(edges["child"].to_numpy(), present.parentless)))
        if run.has_phenotypes:
            links = taxa.select(["id", "phenotype"]).filter(
                is_new | np.isin(ids, present.unmeasured)
            )
            writer.link_phenotypes(links, run.table("phenotypes"), run.manifest["case_set"])
        writer.update(changed)
        # The new winner is named before the old one can be deleted.
        writer.describe(_description(run) | _results(run))
        writer.delete(present.taxa[~np.isin(present.taxa, ids)].tolist())
        writer.conclude(run)
        unmeasured = ids[:0] if run.has_phenotypes else ids
        self._present = {run.id: _Present(writer.revision, ids, living, ids[:0], unmeasured)}

    def _look(self, run: Run, revision: int) -> _Present:
        remembered = self._present.get(run.id)
        if remembered and remembered.revision == revision:
            return remembered
        pages, after = [], -1
        while True:
            [page] = self._graph.values(
                _TAXA_PRESENT, run=run.id, after=after, page=_PAGE, phenotypes=run.has_phenotypes
            )
            pages.append([np.array(ids, np.int64) for ids in page])
            if len(page[0]) < _PAGE:
                return _Present(revision, *map(np.concatenate, zip(*pages, strict=True)))
            after = max(page[0])


def _description(run: Run) -> dict[str, Any]:
    # The budget may have been given another way in an earlier record.
    budget = {"generation_limit": None, "evaluation_limit": None}
    renamed = {"generations": "generation_limit", "evaluations": "evaluation_limit"}
    settings = {renamed.get(name, name): v for name, v in run.manifest["settings"].items()}
    return budget | settings | {"case_set": run.manifest["case_set"]}


def _results(run: Run) -> dict[str, Any]:
    renamed = {"generations": "generation", "taxa": "taxon_count"}
    return {renamed.get(name, name): value for name, value in run.result.items()}
