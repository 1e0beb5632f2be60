"""Seeded phylogenies as networkx graphs: several roots, several parents, ids in no order."""

import random

import networkx as nx
import pyarrow as pa

from phylolex.graphstore import Tree


def random_phylogeny(seed, size=40, *, roots=3, second_parents=0.0, reach=8):
    """A taxon's parents are among the `reach` born before it, so a small reach makes it deep."""
    rng, graph = random.Random(seed), nx.DiGraph()
    ids = rng.sample(range(5 * size), size)
    for place, taxon in enumerate(ids):
        earlier = ids[max(0, place - reach) : place] if place >= roots else []
        count = 1 + (rng.random() < second_parents)
        parents = rng.sample(earlier, min(count, len(earlier)))
        born = max((graph.nodes[p]["origin_time"] + rng.randint(1, 3) for p in parents), default=0)
        graph.add_node(
            taxon,
            depth=max((graph.nodes[p]["depth"] + 1 for p in parents), default=0),
            origin_time=born,
            destruction_time=born + rng.randint(1, 4),
            score=float(rng.randint(0, 30)),
            phenotype=f"[{rng.randint(0, 1)}, {rng.randint(0, 1)}, {rng.randint(0, 1)}]",
        )
        graph.add_edges_from((parent, taxon) for parent in parents)
    for taxon in [ids[-1], *rng.sample(ids[size // 2 :], min(5, size // 2))]:
        graph.nodes[taxon]["destruction_time"] = None
    return graph


def living(graph):
    return {taxon for taxon, end in graph.nodes(data="destruction_time") if end is None}


def lineage(graph, taxon):
    return nx.ancestors(graph, taxon) | {taxon}


def lowest_common_ancestors(graph, taxa):
    common = set.intersection(*(lineage(graph, taxon) for taxon in taxa))
    return sorted(taxon for taxon in common if common.isdisjoint(graph.successors(taxon)))


def as_tree(graph):
    taxa = pa.Table.from_pylist([{"id": taxon} | graph.nodes[taxon] for taxon in sorted(graph)])
    edges = [{"parent": parent, "child": child} for parent, child in graph.edges]
    schema = pa.schema({"parent": pa.int64(), "child": pa.int64()})
    return Tree(taxa, pa.Table.from_pylist(edges, schema))
