"""Typical work for a server, so that the start-up cache holds the classes that queries need."""

from phylolex.cypher import catalogue
from phylolex.graphstore.address import Address
from phylolex.graphstore.arguments import NAMES
from phylolex.graphstore.connection import connect
from phylolex.graphstore.schema import LABELS, ensure_schema

_STATEMENTS = (
    "SHOW INDEXES",
    "MERGE (r:Run {id: $run}) SET r += {winner: 1, known: ['destruction_time']} RETURN r",
    """UNWIND range(0, 1999) AS i
    CREATE (t:Taxon {run: $run, id: i, jump: 0, depth: i, origin_time: i, score: 0.5,
                     mutation_value: [0.5]})
    WITH collect(t) AS taxa
    CALL (taxa) {
      UNWIND range(1, 1999) AS i WITH taxa[i - 1] AS a, taxa[i] AS b CREATE (a)-[:PARENT_OF]->(b)
    }
    RETURN elementId(taxa[0])""",
    """MERGE (p:Phenotype {id: $run}) ON CREATE SET p.scores = [0, 1]
    WITH p MATCH (t:Taxon {run: $run}) WHERE t.id < 2 CREATE (t)-[:HAS_PHENOTYPE]->(p)""",
    """MATCH (p:Phenotype {id: $run})
    CREATE (a:Assembly {id: $run})-[:INCLUDES {mutants: 1}]->(p),
           (p)-[:MUTATES_TO {network: $run, probability: 1.0}]->(p),
           (c:Community {assembly: $run, id: 0, members: [$run]})-[:OPEN_IN]->(a),
           (c)-[:ASSEMBLES_TO {probability: 1.0, likeliest: true}]->
           (d:Community {assembly: $run, id: 1, sink: true})-[:CONTAINS]->(p),
           (d)-[:SOLVES]->(a)""",
    "MATCH (t:Taxon {run: $run, id: 1999}) DETACH DELETE t",
    "MATCH (t:Taxon) WHERE t.id IS NOT NULL RETURN count(t), max(t.depth), avg(t.score)",
)


def rehearse(address: Address) -> None:
    with connect(address) as graph:
        for kind in LABELS:
            ensure_schema(graph, kind)
        for statement in _STATEMENTS:
            graph.values(statement, run="rehearsal")
        for query in catalogue().values():
            numbers = {parameter.name: 1 for parameter in query.parameters}
            names = dict.fromkeys(NAMES, "rehearsal") | {"runs": ["rehearsal"]}
            graph.values(query.as_one_list, **numbers | names | {"accept_pruned": True, "by": None})
