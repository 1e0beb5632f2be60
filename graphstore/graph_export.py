"""Mutation networks and assembly graphs for other tools: networkx and GraphML."""

import os
from pathlib import Path
from typing import Any

import networkx as nx

from phylolex.evo import PhylolexError
from phylolex.graphstore.assembly import Assembly
from phylolex.graphstore.network import Network, names_of

MAX_EDGES = 10_000_000


def to_networkx(record: Assembly | Network) -> nx.DiGraph[Any]:
    """Nodes and edges have the columns of the tables as attributes, less the missing values.

    A network gives a DiGraph of phenotypes by name. An assembly graph gives a MultiDiGraph of
    communities by id, as two invaders can lead to the same one. An edge's key is its row.
    """
    if (count := record.result["edges"]) > MAX_EDGES:
        raise PhylolexError(
            f"{record.kind} {record.id} has {count:,} edges, over the limit of {MAX_EDGES:,} for "
            "networkx; its tables have no limit"
        )
    graph: nx.DiGraph[Any]
    if isinstance(record, Assembly):
        graph, nodes, edges = nx.MultiDiGraph(), record.named("communities"), record.named("edges")
        names = nodes["id"].to_pylist()
    else:
        graph, nodes, edges = nx.DiGraph(), record.table("phenotypes"), record.table("edges")
        names = names_of(nodes).to_pylist()
    graph.graph[record.kind] = record.id
    graph.add_nodes_from(
        (name, {column: value for column, value in row.items() if value is not None})
        for name, row in zip(names, nodes.to_pylist(), strict=True)
    )
    for number, row in enumerate(edges.to_pylist()):
        key = {"key": number} if isinstance(record, Assembly) else {}
        graph.add_edge(names[row.pop("source")], names[row.pop("target")], **key, **row)
    return graph


def export(record: Assembly | Network, file: str | os.PathLike[str]) -> None:
    """Write a graph in the format that the file's ending names, which must be .graphml."""
    if Path(file).suffix.lower() != ".graphml":
        raise PhylolexError(f"{file} should end in .graphml")
    graph = to_networkx(record)
    for _, attributes in graph.nodes(data=True):
        for name in attributes.keys() & {"members", "scores"}:  # GraphML has no lists
            attributes[name] = " ".join(map(str, attributes[name]))
    try:
        nx.write_graphml(graph, Path(file), named_key_ids=True)
    except OSError as error:
        raise PhylolexError(f"cannot write {file}: {error.strerror}") from None
