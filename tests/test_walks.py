import assembly_twin
import networkx as nx
import numpy as np
import pytest

from phylolex.analysis.communities import walks


def random_steps(seed, nodes=25):
    """Mostly onward, so that there are several components, sinks and closed sets."""
    rng = np.random.default_rng(seed)
    steps = np.zeros((nodes, nodes))
    for node in range(nodes):
        targets = np.clip(node + rng.integers(-3, 7, rng.integers(node < 3, 4)), 0, nodes - 1)
        steps[node, targets] = rng.random(len(targets)) + 0.05
    steps[-3:] = 0
    steps[0, 1] = steps[-3, -2] = steps[-2, -1] = steps[-1, -3] = 1
    np.fill_diagonal(steps, 0)
    return steps / np.maximum(steps.sum(axis=1, keepdims=True), 1e-300)


def chain_of(steps):
    sources = np.random.default_rng(0).permutation(len(steps)).astype(np.int32)
    rows, targets = steps[sources].nonzero()
    starts = rows.searchsorted(np.arange(len(steps) + 1))
    chances = steps[sources][rows, targets]
    return walks.Chain(len(steps), sources, starts, targets.astype(np.int32), chances)


def simulated(steps, walkers, rng):
    limits, places = steps.cumsum(axis=1), np.zeros(walkers, int)
    visited = np.zeros((walkers, len(steps)), bool)
    for _ in range(400):
        visited[np.arange(walkers), places] = True
        following = (rng.random((walkers, 1)) > limits[places]).sum(axis=1)
        places = np.where(following < len(steps), following, places)
    return visited.mean(axis=0)


@pytest.mark.parametrize("seed", range(8))
def test_hitting_probabilities_match_simulated_walks(seed):
    steps, walkers = random_steps(seed), 10_000
    exact = walks.hitting(chain_of(steps)).probabilities
    errors = np.sqrt(exact * (1 - exact) / walkers)
    assert (
        abs(simulated(steps, walkers, np.random.default_rng(seed)) - exact) <= 4.5 * errors + 2e-4
    ).all()


def test_walks_agree_with_matrix_powers_and_networkx():
    cyclic = 0
    for seed in range(60):
        steps = random_steps(seed)
        chain, graph = chain_of(steps), nx.DiGraph(steps)
        found = walks.hitting(chain)
        np.testing.assert_allclose(found.probabilities, assembly_twin.hitting(steps), atol=1e-10)
        closed = {frozenset(nodes) for nodes in nx.attracting_components(graph) if len(nodes) > 1}
        assert {frozenset(nodes.tolist()) for nodes in found.closed} == closed
        ranks = nx.pagerank(graph, personalization={0: 1}, tol=1e-15, max_iter=1000)
        np.testing.assert_allclose(walks.pagerank(chain), list(ranks.values()), atol=1e-12)
        costs = nx.shortest_path_length(graph, 0, weight=lambda a, b, _, s=steps: -np.log(s[a, b]))
        np.testing.assert_allclose(
            walks.best_paths(chain, True)[0], [costs.get(node, np.inf) for node in graph]
        )
        parts = nx.strongly_connected_components(graph.subgraph(costs))
        cyclic += any(len(part) > 1 and frozenset(part) not in closed for part in parts)
    assert cyclic > 20


@pytest.mark.parametrize("leak", [1e-6, 1e-12, 1e-15, 1e-20])
def test_a_cycle_that_hardly_leaks_still_divides_its_walks_exactly(leak):
    steps = np.zeros((4, 4))
    steps[0, [1, 2]], steps[1, [0, 3]] = (1 - leak, leak), (1 - 3 * leak, 3 * leak)
    first = 1 / (4 - 3 * leak)
    found = walks.hitting(chain_of(steps)).probabilities
    np.testing.assert_allclose(found, [1, 1 - leak, first, 1 - first], rtol=1e-9)
