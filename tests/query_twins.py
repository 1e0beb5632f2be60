"""Each named query of a run, in networkx. A node has its taxon's columns and `scores`."""

from collections import Counter, defaultdict

import networkx as nx
from random_trees import lineage, living, lowest_common_ancestors

LIFE = ("depth", "origin_time", "destruction_time", "score")


def graph_of(run):
    scores = {row["id"]: row["scores"] for row in run.table("phenotypes").to_pylist()}
    graph = nx.DiGraph()
    for row in run.table("taxa").to_pylist():
        graph.add_node(row["id"], **row, scores=scores.get(row["phenotype"]))
    graph.add_edges_from(zip(*run.table("edges").to_pydict().values(), strict=True))
    return graph


def _rows(graph, taxa, names=LIFE):
    return [{"id": taxon} | {name: graph.nodes[taxon][name] for name in names} for taxon in taxa]


def _by_depth(graph, taxa):
    return sorted(taxa, key=lambda taxon: (graph.nodes[taxon]["depth"], taxon))


def _by_time(graph, taxa):
    return sorted(taxa, key=lambda taxon: (graph.nodes[taxon]["origin_time"], taxon))


def _steps_up(graph, taxon):
    return nx.single_source_shortest_path_length(graph.reverse(copy=False), taxon)


def _is_alive(node, time):
    return node["origin_time"] <= time < (node["destruction_time"] or float("inf"))


def lineage_(graph, taxon):
    return _rows(graph, _by_depth(graph, lineage(graph, taxon)), ("depth", "origin_time", "score"))


def ancestors(graph, taxon):
    nearest_first = sorted((steps, each) for each, steps in _steps_up(graph, taxon).items())[1:]
    return [
        {"id": each, "steps": steps, "parents": sorted(graph.predecessors(each))}
        for steps, each in nearest_first
    ]


def descendants(graph, taxon):
    return _rows(graph, sorted(nx.descendants(graph, taxon)))


def family(graph, taxon, limit):
    recent = sorted(lineage(graph, taxon), key=lambda each: (-graph.nodes[each]["depth"], each))
    parents = _by_depth(graph, recent[:limit])
    return [{"parent": each, "child": child} for each in parents for child in sorted(graph[each])]


def mrca(graph, a, b=None):
    taxa = (a if isinstance(a, list) else [a]) + [b] * (b is not None)
    return _rows(graph, lowest_common_ancestors(graph, taxa))


def mrca_of_living(graph):
    return mrca(graph, list(living(graph)))


def distance(graph, a, b):
    from_a, from_b = _steps_up(graph, a), _steps_up(graph, b)
    ways = sorted((from_a[each] + from_b[each], each) for each in from_a.keys() & from_b.keys())
    return [
        {"distance": total, "ancestor": each, "from_a": from_a[each], "from_b": from_b[each]}
        for total, each in ways[:1]
    ]


def founders(graph):
    alive, roots = living(graph), [taxon for taxon in graph if not graph.in_degree(taxon)]
    counts = {root: len(alive & {root, *nx.descendants(graph, root)}) for root in roots}
    return [
        {"id": root, "living_descendants": count, "share": count / len(alive)}
        for root, count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
        if count
    ]


def coalescence(graph):
    found = mrca_of_living(graph)
    return [
        {
            "coalesced": bool(found),
            "mrca": [row["id"] for row in found],
            "origin_time": max((row["origin_time"] for row in found), default=None),
            "living_taxa": len(living(graph)),
            "founders_left": len(founders(graph)),
        }
    ]


def ancestors_by_generation(graph, taxon):
    last, born, alive = graph.nodes[taxon]["origin_time"], Counter(), Counter()
    for node in map(graph.nodes.get, lineage(graph, taxon)):
        born[node["origin_time"]] += 1
        alive.update(
            range(node["origin_time"], min(node["destruction_time"] or last + 1, last + 1))
        )
    return [{"generation": g, "born": born[g], "alive": alive[g]} for g in sorted(born | alive)]


def most_offspring(graph, limit):
    counts = {taxon: graph.nodes[taxon].get("offspring", len(graph[taxon])) for taxon in graph}
    return _rows(graph, sorted(graph, key=lambda t: (-counts[t], t))[:limit], ("child_taxa",))


def gains_and_losses(graph, taxon, limit):
    score = dict(graph.nodes(data="score"))
    edges = graph.in_edges(lineage(graph, taxon))
    steps = [(score[child] - score[parent], child, parent) for parent, child in edges]
    gains = sorted((-change, *ends) for change, *ends in steps if change > 0)[:limit]
    losses = sorted(step for step in steps if step[0] < 0)[:limit]
    ordered = gains + sorted((-change, *ends) for change, *ends in losses)
    return [{"change": -change, "id": child, "parent": parent} for change, child, parent in ordered]


def case_changes(graph, taxon):
    rows = []
    for child in _by_depth(graph, lineage(graph, taxon)):
        for parent in sorted(graph.predecessors(child)):
            pairs = zip(graph.nodes[parent]["scores"], graph.nodes[child]["scores"], strict=True)
            changes = [now - was for was, now in pairs]
            gained = [case for case, change in enumerate(changes) if change > 0]
            lost = [case for case, change in enumerate(changes) if change < 0]
            if gained or lost:
                rows.append({"id": child, "parent": parent, "gained": gained, "lost": lost})
    return rows


def case_history(graph, taxon, threshold):
    line = _by_depth(graph, lineage(graph, taxon))
    line.sort(key=lambda each: graph.nodes[each]["origin_time"])
    rows = []
    for case in range(len(graph.nodes[taxon]["scores"])):
        solves = {each: graph.nodes[each]["scores"][case] >= threshold for each in line}
        did = {each: any(map(solves.get, graph.predecessors(each))) for each in line}
        gains = [each for each in line if solves[each] and not did[each]]
        rows.append(
            {
                "case_index": case,
                "first_solved_by": gains[0] if gains else None,
                "times_gained": len(gains),
                "lost_by": [each for each in line if did[each] and not solves[each]],
                "solved_at_end": solves[taxon],
            }
        )
    return rows


def first_solved(graph, threshold):
    first = {}
    for node in map(graph.nodes.get, _by_time(graph, graph)):
        for case, score in enumerate(node["scores"]):
            if score >= threshold:
                first.setdefault(case, {"id": node["id"], "origin_time": node["origin_time"]})
    return [{"case_index": case} | first[case] for case in sorted(first)]


def alive_at(graph, time):
    return _rows(graph, sorted(taxon for taxon in graph if _is_alive(graph.nodes[taxon], time)))


def _holders(graph):
    holders = defaultdict(list)
    for taxon in _by_time(graph, graph):
        holders[graph.nodes[taxon]["phenotype"]].append(taxon)
    return holders


def recurring_phenotypes(graph, limit):
    rows = []
    for phenotype, taxa in _holders(graph).items():
        same = set(taxa)
        parents = [set(graph.predecessors(taxon)) for taxon in taxa]
        origins = sum(same.isdisjoint(each) for each in parents if each) + (set() in parents)
        times = [graph.nodes[taxon]["origin_time"] for taxon in taxa]
        row = {"phenotype": phenotype, "origins": origins, "taxa": len(taxa)}
        rows += [row | {"first_time": times[0], "last_time": times[-1]}] * (origins > 1)
    return sorted(rows, key=lambda row: (-row["origins"], row["phenotype"]))[:limit]


def shared_phenotypes(graph, other):
    ours, theirs = _holders(graph), _holders(other)
    return [
        {
            "phenotype": phenotype,
            "taxa": len(ours[phenotype]),
            "other_taxa": len(theirs[phenotype]),
            "other_first_time": other.nodes[theirs[phenotype][0]]["origin_time"],
        }
        for phenotype in sorted(ours.keys() & theirs.keys())
    ]
