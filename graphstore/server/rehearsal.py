"""Typical work for a server, so that the start-up cache holds the classes that queries need."""

from phylolex.cypher import catalogue
from phylolex.graphstore.address import Address
from phylolex.graphstore.connection import connect

_STATEMENTS = (
    "CREATE CONSTRAINT FOR (r:Run) REQUIRE r.id IS UNIQUE",
    "CREATE INDEX FOR (t:Taxon) ON (t.run, t.id)",
    "CREATE CONSTRAINT FOR (p:Phenotype) REQUIRE p.id IS UNIQUE",
    "CALL db.awaitIndexes()",
    "SHOW INDEXES",
    "MERGE (r:Run {id: $run}) SET r += {winner: 1, history: 'pruned'} RETURN r",
    """UNWIND range(0, 1999) AS i
    CREATE (t:Taxon {run: $run, id: i, depth: i, score: 0.5, mutation_value: [0.5]})
    WITH collect(t) AS taxa
    CALL (taxa) {
      UNWIND range(1, 1999) AS i WITH taxa[i - 1] AS a, taxa[i] AS b CREATE (a)-[:PARENT_OF]->(b)
    }
    RETURN elementId(taxa[0])""",
    """MERGE (p:Phenotype {id: $run}) ON CREATE SET p.scores = [0, 1]
    WITH p MATCH (t:Taxon {run: $run, id: 1}) CREATE (t)-[:HAS_PHENOTYPE]->(p)""",
    "MATCH (t:Taxon {run: $run, id: 1999}) DETACH DELETE t",
    "MATCH (t:Taxon) WHERE t.id IS NOT NULL RETURN count(t), max(t.depth), avg(t.score)",
)


def rehearse(address: Address) -> None:
    with connect(address) as graph:
        for statement in _STATEMENTS:
            graph.values(statement, run="rehearsal")
        for query in catalogue().values():
            taxa = {parameter.name: 1 for parameter in query.parameters}
            graph.values(query.text, **taxa | {"run": "rehearsal"})
