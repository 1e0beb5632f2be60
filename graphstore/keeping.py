"""Cypher that removes nodes and edges of ours, and keeps whatever a user added to them.

A node with additions stays, as `Former`. An edge with added properties is copied as `FORMER`.
"""

import contextlib
import logging
from collections.abc import Iterator

from phylolex.graphstore.connection import Graph

log = logging.getLogger(__name__)

SAMPLE = ("genotypes", "mutants", "on_demand")
HAD = ("taxa", "origins", "first_taxon", "first_time", "last_time")
_PHENOTYPE = ("id", "case_set", "score", "scores", "genome", "solution")
_RECORD = "Network|Assembly"
# Users' edges may have the same types, so ours are known by their ends too.
_EDGES = frozendict(
    PARENT_OF=("Taxon", "Taxon", ()),
    HAS_PHENOTYPE=("Taxon", "Phenotype", ()),
    HAD=("Run", "Phenotype", HAD),
    INCLUDES=(_RECORD, "Phenotype", SAMPLE),
    MUTATES_TO=("Phenotype", "Phenotype", ("network", "count", "probability")),
    CONTAINS=("Community", "Phenotype", ()),
    ASSEMBLES_TO=("Community", "Community", ("invader", "probability", "on_demand", "likeliest")),
    SOLVES=("Community", "Assembly", ()),
    OPEN_IN=("Community", "Assembly", ()),
)
_EDGE_KEYS = "{" + ", ".join(f"{kind}: {list(edge[2])}" for kind, edge in _EDGES.items()) + "}"
_KEPT = """
CALL () { MATCH (n:Former) RETURN count(n) AS nodes }
CALL () { MATCH ()-[e:FORMER]->() RETURN count(e) AS edges }
RETURN nodes + edges"""


def _has_other_keys(entity: str, ours: str) -> str:
    return f"any(key IN keys({entity}) WHERE NOT key IN {ours})"


def _labels(label: str) -> list[str]:
    return [label, "Living", "Founder"] if label == "Taxon" else [label]


def _is_altered(node: str, label: str, ours: str) -> str:
    other_labels = f"any(label IN labels({node}) WHERE NOT label IN {_labels(label)})"
    return f"({_has_other_keys(node, ours)} OR {other_labels})"


def _is_ours(edge: str) -> str:
    cases = (
        f"WHEN '{kind}' THEN (startNode({edge}):{start}) AND (endNode({edge}):{end})"
        for kind, (start, end, _) in _EDGES.items()
    )
    return f"CASE type({edge}) {' '.join(cases)} ELSE false END"


def _has_additions(node: str, label: str, ours: str) -> str:
    """`ours` is an expression for the list of our properties' names."""
    other_keys = _has_other_keys("link", f"{_EDGE_KEYS}[type(link)]")
    return f"""({_is_altered(node, label, ours)} OR any(link IN [({node})-[link]-() | link]
      WHERE NOT {_is_ours("link")} OR {other_keys}))"""


def remove_edge(edge: str) -> str:
    return f"""CALL ({edge}) {{
      WITH {edge}, startNode({edge}) AS source, endNode({edge}) AS target
      WHERE {_has_other_keys(edge, f"{_EDGE_KEYS}[type({edge})]")}
      CREATE (source)-[copy:FORMER]->(target)
      SET copy = properties({edge}), copy.former = type({edge})
    }} DELETE {edge}"""


def set_aside(node: str, label: str, owner: str) -> str:
    """Take a node out of our graph. `owner` is its property that names its record."""
    linking = "|".join(kind for kind in _EDGES if kind != "HAS_PHENOTYPE")
    disowning = f", {node}.{owner}" * (owner != "id")
    return f"""CALL ({node}) {{
      MATCH ({node})-[old:{linking}]-() WHERE {_is_ours("old")} {remove_edge("old")}
    }}
    SET {node}:Former, {node}.former = '{label}', {node}.former_of = {node}.{owner}
    REMOVE {node}:{":".join(_labels(label))}{disowning}"""


def remove_node(node: str, label: str, owner: str, ours: str, removal: str = "") -> str:
    """It keeps the rows, but none of their other variables. `removal` replaces the deletion."""
    return f"""WITH {node}, {_has_additions(node, label, ours)} AS is_kept
    CALL ({node}, is_kept) {{ WITH * WHERE is_kept {set_aside(node, label, owner)} }}
    CALL ({node}, is_kept) {{ WITH * WHERE NOT is_kept {removal or f"DETACH DELETE {node}"} }}"""


def remove_if_unused(phenotype: str) -> str:
    """Records share phenotypes, so one goes only when nothing is linked to it."""
    is_ours_alone = f"NOT {_is_altered(phenotype, 'Phenotype', str(list(_PHENOTYPE)))}"
    return f"""CALL ({phenotype}) {{
      WITH {phenotype} WHERE NOT ({phenotype})--() AND {is_ours_alone} DELETE {phenotype}
    }}"""


@contextlib.contextmanager
def reporting_what_is_kept(graph: Graph) -> Iterator[None]:
    [[before]] = graph.values(_KEPT)
    yield
    [[after]] = graph.values(_KEPT)
    if after > before:
        log.warning(
            "%d nodes or edges that the study no longer has held additions made in Neo4j. "
            "They are kept there: MATCH (n:Former) or ()-[e:FORMER]->() finds them.",
            after - before,
        )
