"""What an explored graph says: each community's status and probabilities, as tables."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from phylolex.analysis.communities.exploration import Explored
from phylolex.analysis.communities.neighbours import is_unsampled
from phylolex.analysis.communities.walks import Chain, best_paths, hitting, pagerank
from phylolex.evo.arrays import Indices
from phylolex.graphstore import assembly
from phylolex.graphstore.tables import ASSEMBLY_EDGES, COMMUNITIES

# Each status as its place in STATUSES, which takes one byte a community.
TRANSIENT, SINK, ATTRACTOR, PARTLY_MEASURED, FRONTIER = map(
    assembly.STATUSES.index,
    (
        assembly.TRANSIENT,
        assembly.SINK,
        assembly.ATTRACTOR,
        assembly.PARTLY_MEASURED,
        assembly.FRONTIER,
    ),
)


class Findings:
    """Arrays are by community, unless they say otherwise."""

    def __init__(self, graph: Explored, phenotypes: pa.Table) -> None:
        self.graph, self.phenotypes, edges = graph, phenotypes, graph.edges
        count = len(graph.starts) - 1
        self.chain = Chain(count, edges.sources, edges.starts, edges.targets, edges.probabilities)
        self.hitting, closed = hitting(self.chain)
        self.solution = self._any_member(phenotypes["solution"].to_numpy())
        self.ends = np.ones(count, bool)
        self.ends[edges.sources] = np.diff(edges.starts) == 0
        self.status = np.full(count, FRONTIER, np.int8)
        self.status[edges.sources] = np.where(self.ends[edges.sources], SINK, TRANSIENT)
        lacks_data = self._any_member(is_unsampled(phenotypes))
        self.status[lacks_data & (self.status != FRONTIER)] = PARTLY_MEASURED
        self.stalled = float(self.hitting[self.ends & (self.status == PARTLY_MEASURED)].sum())
        """The chance that the walk stops only because some mutants were never sampled."""
        self.attractors: list[Indices] = []
        for nodes in sorted(closed, key=lambda nodes: (-self.hitting[nodes[0]], nodes[0])):
            self.ends[nodes] = True
            if lacks_data[nodes].any():
                self.stalled += float(self.hitting[nodes[0]])
            else:
                self.status[nodes] = ATTRACTOR
                self.attractors.append(nodes)
        self.path_costs, self.last_edges = best_paths(self.chain, True)

    def _any_member(self, is_so: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.logical_or.reduceat(is_so[self.graph.members], self.graph.starts[:-1])

    def members(self, community: int) -> Indices:
        return self.graph.members[slice(*self.graph.starts[community : community + 2])]

    def source_of(self, edge: int) -> int:
        return int(self.chain.sources[self.chain.starts.searchsorted(edge, "right") - 1])

    def tables(self) -> dict[str, pa.Table]:
        graph, edges = self.graph, self.graph.edges
        is_used = np.zeros(len(self.phenotypes), bool)
        is_used[graph.members] = is_used[edges.invaders] = True
        rows = (is_used.cumsum() - 1).astype(np.int32)
        is_likeliest = np.zeros(len(edges.targets), bool)
        is_likeliest[self.last_edges[1:]] = True
        edge_columns = {
            "source": np.repeat(edges.sources, np.diff(edges.starts)),
            "invader": rows[edges.invaders],
            "target": edges.targets,
            "probability": edges.probabilities,
            "on_demand": edges.on_demand,
            "likeliest": is_likeliest,
        }
        members = pa.LargeListArray.from_arrays(graph.starts, rows[graph.members])
        return {
            "phenotypes": self.phenotypes.filter(is_used),
            "communities": pa.table(self._columns() | {"members": members}, COMMUNITIES),
            "edges": pa.table(edge_columns, ASSEMBLY_EDGES),
        }

    def _columns(self) -> dict[str, Any]:
        count, sources = self.chain.nodes, self.chain.sources
        attractor, explored = np.zeros((2, count), np.int32)
        explored[sources] = np.arange(len(sources))
        for number, nodes in enumerate(self.attractors):
            attractor[nodes] = number
        return {
            "id": np.arange(count, dtype=np.int32),
            "status": pa.array(assembly.STATUSES).take(self.status),
            "sink": self.status == SINK,
            "solution": self.solution,
            "hitting_probability": self.hitting,
            "end_probability": pa.array(self.hitting, mask=~self.ends),
            "pagerank": pagerank(self.chain),
            "attractor": pa.array(attractor, mask=self.status != ATTRACTOR),
            "explored": pa.array(explored, mask=self.status == FRONTIER),
            "distance": best_paths(self.chain, False)[0].astype(np.int32),
        }
