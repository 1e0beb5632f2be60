"""Taking a record out of Neo4j. It may be cut off and repeated."""

from phylolex.graphstore import annotations, keeping
from phylolex.graphstore.connection import Graph
from phylolex.graphstore.parts import COMMUNITY_KEYS
from phylolex.graphstore.schema import LABELS, ensure_indexes

_WITHDRAW = """
MATCH (r:LABEL {id: $id})
SET r.revision = r.revision + 1, r.record = null, r.doubted = null, r.finished = false,
    r.pushed = null
RETURN r.taxon_properties"""
_OWN_NODE = "MATCH (r:LABEL {id: $id}) WITH r LIMIT 1"


def _owned(label: str, owner: str) -> str:
    return f"""MATCH (x:{label} {{{owner}: $id}}) USING INDEX SEEK x:{label}({owner}, id)
    WHERE x.id IS NOT NULL"""


def _in_batches(finding: str, work: str, rows: int = 4_000) -> str:
    return f"{finding} CALL (x) {{ {work} }} IN TRANSACTIONS OF {rows} ROWS"


_TAXON = f"""WITH x, [(x)-[:HAS_PHENOTYPE]->(p) | p] AS phenotypes
CALL (x) {{ {keeping.remove_node("x", "Taxon", "run", "$taxon_properties")} }}
UNWIND phenotypes AS p {keeping.remove_if_unused("p")}"""
_CONTENTS = frozendict(
    run=(
        _in_batches(_owned("Taxon", "run"), _TAXON),
        _in_batches("MATCH (x:PrunedTaxon {pruned_from: $id})", "DETACH DELETE x"),
        _in_batches("MATCH (x:RunLoad {run: $id})", "DELETE x"),
        f"{annotations.OF_THE_RUN} {annotations.REMOVE}",
    ),
    network=(
        _in_batches(
            f"{_OWN_NODE} MATCH (r)-[:INCLUDES]->()-[x:MUTATES_TO {{network: $id}}]->()",
            keeping.remove_edge("x"),
        ),
    ),
    assembly=(
        _in_batches(
            _owned("Community", "assembly"),
            keeping.remove_node("x", "Community", "assembly", COMMUNITY_KEYS),
        ),
    ),
)
_LAST = (
    _in_batches(
        f"{_OWN_NODE} MATCH (r)-[x:HAD|INCLUDES]->(:Phenotype)",
        f"WITH x, endNode(x) AS p {keeping.remove_edge('x')} "
        f"WITH p {keeping.remove_if_unused('p')}",
    ),
    _in_batches(_owned("RecordFile", "owner"), "DETACH DELETE x", 10),
    f"{_OWN_NODE} {keeping.remove_node('r', 'LABEL', 'id', 'r.own_properties')}",
)


def remove(graph: Graph, kind: str, record_id: str) -> bool:
    """Whether the graph had the record."""
    label = kind.title()
    with graph.load_lock(record_id), keeping.reporting_what_is_kept(graph):
        found = graph.change(_WITHDRAW.replace("LABEL", label), id=record_id)
        for (properties,) in found:
            ensure_indexes(graph, *LABELS[kind], "RecordFile")
            for statement in (*_CONTENTS[kind], *_LAST):
                text = statement.replace("LABEL", label)
                graph.values(text, id=record_id, run=record_id, taxon_properties=properties)
    return bool(found)
