"""Each statistic from its definition, by brute force on a networkx graph."""

import itertools
import math
import statistics

import networkx as nx
import numpy as np
from random_trees import lineage, living, lowest_common_ancestors


def survivors(graph):
    return graph.subgraph(set().union(*(lineage(graph, taxon) for taxon in living(graph)))).copy()


def born(graph, taxon):
    return graph.nodes[taxon]["origin_time"]


def moments(name, values):
    found = {f"mean_{name}": statistics.mean(values), f"sum_{name}": sum(values)}
    return found | ({f"variance_{name}": statistics.variance(values)} if len(values) > 1 else {})


def metrics(graph, now):
    """Those that the graph defines."""
    kept, alive = survivors(graph), living(graph)
    found = {
        "taxa": len(graph),
        "living_taxa": len(alive),
        "roots": sum(not count for _, count in graph.in_degree),
        "leaves": sum(not count for _, count in graph.out_degree),
        "max_depth": nx.dag_longest_path_length(graph),
        "surviving_roots": sum(not count for _, count in kept.in_degree),
        "phylogenetic_diversity": len(kept.edges),
        "phylogenetic_diversity_in_time": sum(born(kept, c) - born(kept, p) for p, c in kept.edges),
    }
    if len(mrcas := lowest_common_ancestors(graph, alive)) != 1:
        return found
    [mrca] = mrcas
    depth = nx.dag_longest_path_length(graph.subgraph(lineage(graph, mrca)))
    found |= {"mrca": mrca, "mrca_depth": depth, "mrca_time": born(graph, mrca)}
    below = nx.descendants(kept, mrca)
    if len(alive) < 2 or any(kept.in_degree[taxon] > 1 for taxon in below):
        return found
    crown = kept.subgraph({mrca, *below}).copy()
    paths = [nx.shortest_path(crown, mrca, taxon) for taxon in alive]
    found["sackin_index"] = sum(1 + sum(crown.out_degree[t] > 1 for t in p[1:-1]) for p in paths)
    found["colless_like_index"] = phylotrackpy_colless(crown)
    found["colless_like_index_mir"] = mir_colless(without_unifurcations(crown))
    found |= moments("evolutionary_distinctiveness", [*distinctiveness(crown, mrca, now).values()])
    return found | pairwise(crown) | {"distinctiveness_time": now}


def pairwise(crown):
    alive, both_ways = living(crown), crown.to_undirected()
    paths = [nx.shortest_path(both_ways, *pair) for pair in itertools.combinations(alive, 2)]
    stops = alive | {taxon for taxon, count in crown.out_degree if count > 1}
    spans = [np.abs(np.diff([born(crown, taxon) for taxon in path])).tolist() for path in paths]
    return (
        moments("pairwise_distance", [len(path) - 1 for path in paths])
        | moments("pairwise_distance_in_branches", [len(stops & {*path}) - 1 for path in paths])
        | moments("pairwise_distance_in_time", [*map(sum, spans)])
    )


def distinctiveness(crown, mrca, now):
    def sharers(taxon):
        return len(living(crown) & {taxon, *nx.descendants(crown, taxon)})

    def share(taxon):
        edges = itertools.pairwise(nx.shortest_path(crown, mrca, taxon))
        inherited = sum((born(crown, c) - born(crown, p)) / sharers(c) for p, c in edges)
        return inherited + (now - born(crown, taxon)) / sharers(taxon)

    return {taxon: 0.0 if taxon == mrca else share(taxon) for taxon in living(crown)}


def without_unifurcations(tree):
    tree = tree.copy()
    for taxon in [taxon for taxon, count in tree.out_degree if count == 1]:
        tree.add_edges_from([*itertools.product(tree.pred[taxon], tree.succ[taxon])])
        tree.remove_node(taxon)
    return tree


def imbalance(tree, size):
    families = [[*map(size, tree.succ[taxon])] for taxon, count in tree.out_degree if count > 1]
    return sum(statistics.mean(abs(x - statistics.median(f)) for x in f) for f in families)


def mir_colless(tree):
    def size(top):
        return sum(math.log(tree.out_degree[t] + math.e) for t in {top, *nx.descendants(tree, top)})

    return imbalance(tree, size)


def phylotrackpy_colless(tree):
    def size(top):
        end = top
        while tree.out_degree[end] == 1:
            [end] = tree.succ[end]
        return math.log(tree.out_degree[top] + math.e) + sum(map(size, tree.succ[end]))

    return imbalance(tree, size)


def lineage_metrics(graph, taxon):
    part = graph.subgraph(lineage(graph, taxon))
    phenotype, score = part.nodes(data="phenotype"), part.nodes(data="score")
    found = {
        "lineage_taxon": taxon,
        "lineage_ancestors": len(part) - 1,
        "distinct_phenotypes": len({phenotype[member] for member in part}),
    }
    if any(count > 1 for _, count in part.in_degree):
        return found
    return found | {
        "lineage_length": len(part),
        "phenotypic_volatility": sum(phenotype[p] != phenotype[c] for p, c in part.edges),
        "score_gains": sum(score[p] < score[c] for p, c in part.edges),
        "score_losses": sum(score[p] > score[c] for p, c in part.edges),
    }


def lineages_at(graph, time):
    """Walks back from the living, each way up, to the first taxon that had been born."""
    reached, waiting = set(), living(graph)
    while waiting:
        reached.add(taxon := waiting.pop())
        if born(graph, taxon) > time:
            waiting |= set(graph.pred[taxon]) - reached
    return sum(born(graph, taxon) <= time for taxon in reached)


def stretches(graph):
    """The first taxon of each taxon's stretch."""
    first, phenotype = {}, graph.nodes(data="phenotype")
    for taxon in nx.topological_sort(graph):
        above = [*{first[parent] for parent in graph.pred[taxon]}]
        joins = len(above) == 1 and phenotype[taxon] and phenotype[above[0]] == phenotype[taxon]
        first[taxon] = above[0] if joins else taxon
    return first
