"""The transactions that change one run's tree.

As commits take most of a load's time, two go side by side where the tree allows. The second has a
short-lived `RunLoad` node as its guard.
"""

import re
import secrets
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import batched, groupby
from operator import itemgetter
from typing import Any

import neo4j
import pyarrow as pa

from phylolex.graphstore import batches, keeping
from phylolex.graphstore.connection import Graph
from phylolex.graphstore.progress import ProgressBar
from phylolex.graphstore.study import Run
from phylolex.graphstore.writer import UNDER_WAY, Guard, OvertakenError, Writer

_DELETE_RETIRED = """
MATCH (t:PrunedTaxon {pruned_from: $run})
CALL (t) {
  WITH t, [(t)-[:HAS_PHENOTYPE]->(p) | p] AS phenotypes
  DETACH DELETE t
  WITH phenotypes UNWIND phenotypes AS p
  REMOVE_IF_UNUSED
}""".replace("REMOVE_IF_UNUSED", keeping.remove_if_unused("p"))
# Clears what a cut-off load left. Deleting its second guard waits for any commit under that guard.
_CLEAR = """
CALL () { MATCH (guard:RunLoad {run: $run}) DELETE guard }
CALL () { DELETE_RETIRED }""".replace("DELETE_RETIRED", _DELETE_RETIRED)
_CREATE = """
UNWIND range(0, size($column_0) - 1) AS i
CREATE (t:Taxon {run: $run, PROPERTIES}) OTHERS
WITH collect(t) AS taxa
CALL (taxa) {
  UNWIND range(0, size($parents) - 1) AS i
  WITH taxa[$parents[i]] AS parent, taxa[$children[i]] AS child
  CREATE (parent)-[:PARENT_OF]->(child)
}
CALL (taxa) { UNWIND $living AS i WITH taxa[i] AS t SET t:Living }
CALL (taxa) { UNWIND $founders AS i WITH taxa[i] AS t SET t:Founder }
RETURN [i IN $loose | elementId(taxa[i])]"""
_PLAIN_NAME = re.compile("[A-Za-z][A-Za-z0-9_]*")
_LINK = """
UNWIND range(0, size($parents) - 1) AS i
MATCH (parent:Taxon {run: $run, id: $parents[i]}) USING INDEX SEEK parent:Taxon(run, id)
MATCH (child) WHERE elementId(child) = $children[i]
CREATE (parent)-[:PARENT_OF]->(child)"""
_RELINK = """
UNWIND $rows AS row
MATCH (parent:Taxon {run: $run, id: row.parent}) USING INDEX SEEK parent:Taxon(run, id)
MATCH (child:Taxon {run: $run, id: row.child}) USING INDEX SEEK child:Taxon(run, id)
MERGE (parent)-[:PARENT_OF]->(child)"""
_UPDATE = """
UNWIND $rows AS row
MATCH (t:Taxon {run: $run, id: row.id}) USING INDEX SEEK t:Taxon(run, id)
SET t += row
FOREACH (_ IN CASE WHEN row.members = 0 THEN [1] END | REMOVE t:Living)
FOREACH (_ IN CASE WHEN row.members > 0 THEN [1] END | SET t:Living)"""
# Neo4j gives readers no snapshot, and a commit removes edges before nodes. A reader could catch
# a taxon without its edge, so a taxon loses its properties one transaction before it is deleted.
_RETIRE = """
UNWIND $ids AS id
MATCH (t:Taxon {run: $run, id: id}) USING INDEX SEEK t:Taxon(run, id)
""" + keeping.remove_node(
    "t", "Taxon", "run", "$ours", removal="SET t = {pruned_from: $run}, t:PrunedTaxon"
)
_LINK_PHENOTYPES = """
UNWIND $rows AS row
MERGE (p:Phenotype {id: row.id})
  ON CREATE SET p.case_set = $case_set, p.score = row.score, p.scores = row.scores
WITH p, row UNWIND row.taxa AS id
MATCH (t:Taxon {run: $run, id: id}) USING INDEX SEEK t:Taxon(run, id)
CREATE (t)-[:HAS_PHENOTYPE]->(p)"""


class _Creation:
    """The statement for a batch. Columns of imported files can have any name, so only plain ones
    enter its text, and the rest go as the keys of maps."""

    def __init__(self, names: list[str]) -> None:
        self._plain = [name for name in names if _PLAIN_NAME.fullmatch(name)]
        self._others = [name for name in names if name not in self._plain]
        properties = (f"`{name}`: $column_{n}[i]" for n, name in enumerate(self._plain))
        statement = _CREATE.replace("OTHERS", "SET t += $others[i]" * bool(self._others))
        self.statement = statement.replace("PROPERTIES", ", ".join(properties))

    def parameters(self, batch: batches.Batch) -> dict[str, Any]:
        rows = zip(*(batch.columns[name] for name in self._others), strict=True)
        others = batches.Column(dict(zip(self._others, row, strict=True)) for row in rows)
        columns = {f"column_{n}": batch.columns[name] for n, name in enumerate(self._plain)}
        places = ("parents", "children", "loose", "living", "founders")
        return columns | {"others": others} | {name: getattr(batch, name) for name in places}


class TreeWriter(Writer):
    def __init__(self, graph: Graph, run: Run, description: dict[str, Any]) -> None:
        super().__init__(graph, run, description | {"generation": -1}, _CLEAR)
        self._generation = self._found.get("generation")
        self._taxon_properties = description["taxon_properties"]
        self._is_in_birth_order = not run.is_imported

    def link(self, edges: pa.Table) -> None:
        self._write_rows(_RELINK, edges)

    def link_phenotypes(self, taxa: pa.Table, phenotypes: pa.Table, case_set: str) -> None:
        places = {name: place for place, name in enumerate(phenotypes["id"].to_pylist())}
        # By phenotype, so that each is sent about once, and all loaders lock them in one order.
        pairs = sorted(zip(taxa["phenotype"].to_pylist(), taxa["id"].to_pylist(), strict=True))
        for batch in batched(pairs, batches.rows_a_batch(phenotypes), strict=False):
            holders = {
                name: [pair[1] for pair in same] for name, same in groupby(batch, itemgetter(0))
            }
            found = phenotypes.take([places[name] for name in holders]).to_pylist()
            rows = batches.Column(row | {"taxa": holders[row["id"]]} for row in found)
            self.write(_LINK_PHENOTYPES, len(batch), rows=rows, case_set=case_set)

    def update(self, taxa: pa.Table) -> None:
        self._write_rows(_UPDATE, taxa)

    def _write_rows(self, work: str, table: pa.Table) -> None:
        for rows in batched(table.to_pylist(), batches.BATCH, strict=False):
            self.write(work, len(rows), rows=rows)

    def delete(self, ids: list[int]) -> None:
        """Delete whole branches. Children have higher ids than their parents, and go first."""
        for doomed in batched(sorted(ids, reverse=True), batches.BATCH, strict=False):
            self.write(_RETIRE, len(doomed), ids=doomed, ours=self._taxon_properties)
            self.write(_DELETE_RETIRED, None)

    def add(self, additions: batches.Additions, bar: ProgressBar) -> None:
        create = _Creation(additions.taxa.column_names)
        guards = [self._guard]
        # While one stage commits, the server is already building the next.
        in_flight: deque[list[Future[int]]] = deque([[]])
        with ThreadPoolExecutor(4) as pool:
            for stage in additions.stages():
                if len(stage) > len(guards):
                    bar.update(sum(future.result() for future in in_flight[-1]))
                    in_flight[-1] = []
                    guards.append(self._second_guard())
                if len(in_flight) == 2:
                    bar.update(sum(future.result() for future in in_flight.popleft()))
                if self._is_in_birth_order:
                    first_birth = min(batch.columns["origin_time"][0] for batch in stage)
                    self._generation = max(self._generation, first_birth - 1)
                reached = {"generation": self._generation}
                in_flight.append(
                    [
                        pool.submit(self._add_batch, create, batch, guard, reached, in_flight[-1])
                        for batch, guard in zip(stage, guards, strict=False)
                    ]
                )
            bar.update(sum(future.result() for stage in in_flight for future in stage))
        if len(guards) > 1:
            self.write("MATCH (second:RunLoad {run: $run}) DELETE second", 1)

    def _second_guard(self) -> Guard:
        first = secrets.randbits(60)
        self.write("CREATE (:RunLoad {run: $run, revision: $first})", 1, first=first)
        return Guard("MATCH (guard:RunLoad {run: $run})", first)

    def _add_batch(
        self,
        create: _Creation,
        batch: batches.Batch,
        guard: Guard,
        reached: dict[str, int],
        stage_before: list[Future[int]],
    ) -> int:
        def work(transaction: neo4j.ManagedTransaction) -> None:
            parameters = create.parameters(batch) | self._owner
            [[loose]] = transaction.run(create.statement, parameters).values()
            if any(future.exception() for future in stage_before):
                raise OvertakenError
            changes = UNDER_WAY | reached
            links = {"parents": batch.earlier_parents, "children": loose, "changes": changes}
            self._under_guard(transaction, guard, _LINK, len(loose), links)

        with self._graph.session() as session:
            session.execute_write(work)
        guard.revision += 1
        return len(batch.columns["id"])
