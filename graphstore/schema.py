"""The constraints and indexes that loading and the named queries rely on."""

import neo4j

from phylolex.graphstore.connection import Graph

_UNIQUE = "CREATE CONSTRAINT phylolex_{name} IF NOT EXISTS FOR (n:{label}) REQUIRE n.id IS UNIQUE"
# These have an index, as a uniqueness constraint slows loading and the revisions make it needless.
_INDEX = "CREATE INDEX phylolex_{name} IF NOT EXISTS FOR (n:{label}) ON (n.{owner}, n.id)"
_OWNERS = frozendict(
    Taxon="run",
    Living="run",
    Founder="run",
    Annotation="run",
    Community="assembly",
    RecordFile="owner",
)
_INDEX_NAME = """
SHOW RANGE INDEXES YIELD name, labelsOrTypes, properties
WHERE labelsOrTypes = [$label] AND properties = [$owner, 'id'] RETURN name"""
LABELS = frozendict(
    run=("Run", "Taxon", "Living", "Founder", "Annotation", "Phenotype"),
    network=("Network", "Phenotype"),
    assembly=("Assembly", "Community", "Phenotype"),
)
"""The nodes of each kind of record."""


def ensure_schema(graph: Graph, kind: str) -> None:
    ensure_indexes(graph, *LABELS[kind])


def ensure_indexes(graph: Graph, *labels: str) -> None:
    for label in labels:
        owner = _OWNERS.get(label)
        template = _INDEX if owner else _UNIQUE
        try:
            graph.change(template.format(name=label.lower(), label=label, owner=owner))
        except neo4j.exceptions.ClientError as error:
            # IF NOT EXISTS does not cover another loader making it at the same moment.
            if not (error.code or "").endswith("AlreadyExists"):
                raise
        for (index,) in graph.values(_INDEX_NAME, label=label, owner=owner) if owner else ():
            graph.values("CALL db.awaitIndex($index)", index=index)
