"""Bringing a run's graph level with its record in the study.

Only the difference is sent: new taxa parents first, then changes, then deletions leaves first. So
every transaction leaves a whole tree, and a load may be cut off or repeated at any point. Each
transaction raises `Run.revision` and checks the result, so two loaders can never both add a taxon.
"""

import hashlib
import logging
import secrets
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import neo4j
import numpy as np
from filelock import FileLock, Timeout

from phylolex.evo import PhylolexError
from phylolex.evo.cache import cache_root
from phylolex.graphstore.batches import Additions, Batch
from phylolex.graphstore.connection import Graph
from phylolex.graphstore.progress import ProgressBar
from phylolex.graphstore.study import Run, SupersededError

log = logging.getLogger(__name__)

BATCH = 4_000
# While one batch commits, the next ones are already being built.
_BATCHES_IN_FLIGHT = 3
_ATTEMPTS = 4
_CHANGING_COLUMNS = ["id", "destruction_time", "offspring", "child_taxa", "members"]

# Taxa have an index, as a uniqueness constraint slows loading and the revisions make it needless.
_SCHEMA = (
    "CREATE CONSTRAINT phylolex_run IF NOT EXISTS FOR (r:Run) REQUIRE r.id IS UNIQUE",
    "CREATE INDEX phylolex_taxon IF NOT EXISTS FOR (t:Taxon) ON (t.run, t.id)",
)
_AWAIT_INDEX = """
SHOW RANGE INDEXES YIELD name, labelsOrTypes, properties
WHERE labelsOrTypes = ['Taxon'] AND properties = ['run', 'id'] RETURN name"""
_OPEN_RUN = """
MERGE (r:Run {id: $run}) ON CREATE SET r += $description, r.revision = $revision
RETURN r.revision"""
_TAXA_PRESENT = """
MATCH (t:Taxon {run: $run}) WHERE t.id IS NOT NULL
RETURN collect(t.id), collect(CASE WHEN t.destruction_time IS NULL THEN t.id END)"""
_ADVANCE = """
MATCH (r:Run {id: $run})
SET r.revision = r.revision + 1, r.record = null, r.finished = false
SET r += $changes
WITH r CALL () { WORK RETURN count(*) AS done }
RETURN r.revision, done"""
_CREATE = """
UNWIND range(0, size($id) - 1) AS i
CREATE (t:Taxon {run: $run, PROPERTIES})
WITH collect(t) AS taxa
CALL (taxa) {
  UNWIND range(0, size($parents) - 1) AS i
  WITH taxa[$parents[i]] AS parent, taxa[$children[i]] AS child
  CREATE (parent)-[:PARENT_OF]->(child)
}
RETURN [i IN $loose | elementId(taxa[i])]"""
_LINK = """
UNWIND range(0, size($parents) - 1) AS i
MATCH (parent:Taxon {run: $run, id: $parents[i]}) USING INDEX parent:Taxon(run, id)
MATCH (child) WHERE elementId(child) = $children[i]
CREATE (parent)-[:PARENT_OF]->(child)"""
_UPDATE = """
UNWIND $rows AS row
MATCH (t:Taxon {run: $run, id: row.id}) USING INDEX t:Taxon(run, id)
SET t += row"""
_DELETE = """
UNWIND $ids AS id
MATCH (t:Taxon {run: $run, id: id}) USING INDEX t:Taxon(run, id)
DETACH DELETE t"""


class _Present(NamedTuple):
    """What the graph holds of a run, at a revision."""

    revision: int
    taxa: np.ndarray
    living: np.ndarray


class _OvertakenError(Exception):
    """Someone else changed the run's graph during this load."""


class Loader:
    """Remembers what it last sent, so that following a growing run costs only the difference."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._present: dict[str, _Present] = {}
        with graph.session() as session:
            for statement in _SCHEMA:
                # Two loaders that make the schema at once deadlock, and this form tries again.
                session.execute_write(lambda tx, text: tx.run(text).consume(), statement)
        for (index,) in graph.values(_AWAIT_INDEX):
            graph.values("CALL db.awaitIndex($index)", index=index)

    def load(self, run: Run, bar: ProgressBar) -> None:
        """Load the run's latest record. An unfinished run is left to whoever is loading it now."""
        address = self._graph.address
        key = hashlib.sha256(f"{address.uri} {address.database} {run.id}".encode()).hexdigest()
        lock = FileLock(cache_root() / "locks" / key[:16], blocking=run.finished)
        try:
            with lock:
                self._load_patiently(run, bar)
        except Timeout:
            log.info("Run %s is being loaded; Run.generation says how far it has come.", run.id)

    def _load_patiently(self, run: Run, bar: ProgressBar) -> None:
        for _ in range(_ATTEMPTS):
            try:
                return self._load(Run(run.folder), bar)
            except _OvertakenError, SupersededError, neo4j.exceptions.TransientError:
                log.debug("Loading run %s again", run.id, exc_info=True)
        raise PhylolexError(f"run {run.id} keeps changing in Neo4j while it loads; try again")

    def _load(self, run: Run, bar: ProgressBar) -> None:
        taxa, edges, mutations = map(run.table, ("taxa", "edges", "mutations"))
        present = self._look(run)
        ids = taxa["id"].to_numpy()
        living = ids[taxa["destruction_time"].is_null().to_numpy(zero_copy_only=False)]
        is_new = ~np.isin(ids, present.taxa)
        changed = taxa.select(_CHANGING_COLUMNS).filter(
            ~is_new & np.isin(ids, np.concatenate((present.living, living)))
        )
        gone = np.sort(present.taxa[~np.isin(present.taxa, ids)])[::-1]
        writer = _Writer(self._graph, run.id, present.revision)
        bar.update(len(ids) - int(is_new.sum()))
        writer.add(Additions(taxa.filter(is_new), edges, mutations), bar)
        for start in range(0, len(changed), BATCH):
            rows = changed.slice(start, BATCH).to_pylist()
            writer.write(_UPDATE, len(rows), rows=rows)
        # The new winner is named before the old one can be deleted.
        writer.describe(_description(run) | _results(run))
        for start in range(0, len(gone), BATCH):
            doomed = gone[start : start + BATCH].tolist()
            writer.write(_DELETE, len(doomed), ids=doomed)
        writer.describe({"record": run.digest, "finished": run.finished})
        self._present = {run.id: _Present(writer.revision, ids, living)}

    def _look(self, run: Run) -> _Present:
        # A random first revision tells a run that was deleted and loaded anew from its old self.
        [[revision]] = self._graph.values(
            _OPEN_RUN,
            run=run.id,
            description=_description(run) | {"generation": -1, "finished": False},
            revision=secrets.randbits(60),
        )
        remembered = self._present.get(run.id)
        if remembered and remembered.revision == revision:
            return remembered
        [[taxa, living]] = self._graph.values(_TAXA_PRESENT, run=run.id)
        return _Present(revision, np.array(taxa, np.int64), np.array(living, np.int64))


def _description(run: Run) -> dict[str, Any]:
    # The budget may have been given another way in an earlier record.
    budget = {"generation_limit": None, "evaluation_limit": None}
    renamed = {"generations": "generation_limit", "evaluations": "evaluation_limit"}
    return budget | {renamed.get(name, name): v for name, v in run.manifest["settings"].items()}


def _results(run: Run) -> dict[str, Any]:
    renamed = {"generations": "generation", "taxa": "taxon_count"}
    return {renamed.get(name, name): value for name, value in run.result.items()}


class _Writer:
    """The transactions of one load, numbered on from the revision at which it looked."""

    def __init__(self, graph: Graph, run_id: str, revision: int) -> None:
        self._graph, self._run_id, self.revision = graph, run_id, revision

    def _advance(
        self, transaction: neo4j.Transaction, work: str, items: int, parameters: dict[str, Any]
    ) -> None:
        """Do a transaction's last work, which must reach every one of its `items`."""
        statement = _ADVANCE.replace("WORK", work)
        answer = transaction.run(statement, {"changes": {}} | parameters, run=self._run_id)
        if answer.values() != [[self.revision + 1, items]]:
            raise _OvertakenError
        self.revision += 1

    def write(self, work: str, items: int, **parameters: Any) -> None:
        with self._graph.session() as session, session.begin_transaction() as transaction:
            self._advance(transaction, work, items, parameters)

    def describe(self, changes: dict[str, Any]) -> None:
        self.write("", 1, changes=changes)

    def add(self, additions: Additions, bar: ProgressBar) -> None:
        # Column names are ours or a problem's field names, and are quoted all the same.
        quoted = ("`" + name.replace("`", "``") + "`" for name in additions.taxa.column_names)
        create = _CREATE.replace("PROPERTIES", ", ".join(f"{q}: ${q}[i]" for q in quoted))
        [[generation]] = self._graph.values(
            "MATCH (r:Run {id: $run}) RETURN r.generation", run=self._run_id
        )
        in_flight: deque[Future[int]] = deque()
        with ThreadPoolExecutor(_BATCHES_IN_FLIGHT) as pool:
            for start in range(0, len(additions.ids), BATCH):
                batch = additions.batch(start, BATCH)
                if len(in_flight) == _BATCHES_IN_FLIGHT:
                    bar.update(in_flight.popleft().result())
                generation = max(generation, batch.columns["origin_time"][-1] - 1)
                before = in_flight[-1] if in_flight else None
                in_flight.append(pool.submit(self._add_batch, create, batch, generation, before))
            for future in in_flight:
                bar.update(future.result())

    def _add_batch(
        self, create: str, batch: Batch, generation: int, before: Future[int] | None
    ) -> int:
        with self._graph.session() as session, session.begin_transaction() as transaction:
            [[loose]] = transaction.run(
                create,
                batch.columns,
                run=self._run_id,
                parents=batch.parents,
                children=batch.children,
                loose=batch.loose,
            ).values()
            if before:
                before.result()
            links = {"parents": batch.earlier_parents, "children": loose}
            self._advance(
                transaction, _LINK, len(loose), links | {"changes": {"generation": generation}}
            )
        return len(batch.columns["id"])
