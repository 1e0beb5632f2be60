"""Best-first exploration of an assembly graph: giving the kernel room, and mutants on demand."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from phylolex.analysis.communities import invasion
from phylolex.analysis.communities.invasion import Edges
from phylolex.analysis.communities.neighbours import Neighbourhood
from phylolex.analysis.communities.pools import DONE, after_failure, make_pools
from phylolex.analysis.communities.queue import FOUND, QUEUED, Communities, fill_table
from phylolex.analysis.communities.state import read_state, state_tables
from phylolex.analysis.networks.measuring import Measurer
from phylolex.evo import PhylolexError
from phylolex.evo.arrays import Indices, grown, with_room
from phylolex.graphstore.record import Record

MAX_EDGES = 100_000_000
ADVICE = "a smaller --population, or more --generations, keeps communities smaller"


class Explored(NamedTuple):
    """A graph in plain arrays. Community 0 is the start."""

    members: Indices
    starts: NDArray[np.int64]  # of each community's members, and their end
    edges: Edges


class Exploration:
    def __init__(
        self, network: Neighbourhood, start: Indices, least: float, measurer: Measurer
    ) -> None:
        self.network, self._least, self._measurer = network, least, measurer
        self.explored = 0
        self._pools = make_pools(len(start) + 1, network.arrays.scores.shape[1])
        masses, places = np.zeros(2), np.zeros(2, np.int32)
        counts, starts = np.array([1, 0]), np.array([0, len(start)])
        self._found = Communities(
            counts, start, starts, places[:0], masses, masses.view(np.int64), places.copy(), places
        )
        kinds = np.int32, np.int64, np.int32, np.int32, np.float64, np.bool_
        self._edges = Edges(*(np.zeros(1, kind) for kind in kinds))  # type: ignore[arg-type]
        self._make_room(start)

    @property
    def is_exhausted(self) -> bool:
        return self.explored > 0 and not self._found.counts[QUEUED]

    def advance(self, until: int) -> None:
        """Explore towards this many communities. It may stop short, so that no call is long."""
        state = self.network.arrays, self._found, self._edges, self._pools
        outcome, self.explored = invasion.explore(*state, self.explored, until, self._least)
        if outcome == DONE:
            return
        found = self._found
        members = found.members[slice(*found.starts[found.heap[1] :][:2])]
        if outcome == invasion.NEEDS_ROOM:
            self._make_room(members)
        elif outcome == invasion.NEEDS_MEASURING:
            for member in members[self.network.arrays.measurable[members]].tolist():
                self.network.arrays.measurable[member] = False
                if measured := self._measurer.measure(member):
                    self.network.add(member, measured)
                    break
        else:
            self._pools = after_failure(self._pools, outcome, ADVICE)

    def _make_room(self, members: Indices) -> None:
        found, edges, network = self._found, self._edges, self.network.arrays
        invaders = int((network.end[members] - network.begin[members]).sum())
        if len(members) >= len(self._pools.rows):
            self._pools = make_pools(2 * len(members), network.scores.shape[1])
        if edges.starts[self.explored] > MAX_EDGES:
            raise PhylolexError(
                f"the graph is past the limit of {MAX_EDGES:,} edges, with {self.explored:,} "
                "communities explored; ask for fewer --nodes"
            )
        needs = (self.explored + 2,) * 2 + (edges.starts[self.explored] + invaders,) * 4
        arrays: tuple[np.ndarray, ...] = edges
        self._edges = Edges(*map(with_room, arrays, needs, strict=True))
        count = found.counts[FOUND]
        space = found.starts[count] + invaders * (len(members) + 1)
        self._found = found = found._replace(members=with_room(found.members, space))
        if count + invaders + 2 > len(found.starts) or not len(found.table):
            length = 1 << int(count + invaders + 2).bit_length()
            starts, masses = grown(found.starts, length), grown(found.masses, length)
            self._found = found._replace(
                starts=starts,
                table=np.zeros(2 * length, np.int32),
                masses=masses,
                mass_bits=masses.view(np.int64),
                heap=grown(found.heap, length),
                places=grown(found.places, length),
            )
            fill_table(self._found)

    def state(self) -> dict[str, pa.Table]:
        """The tables from which `restore` goes on."""
        return state_tables(*self.graph(), self._found, len(self._pools.rows))

    def restore(self, saved: Record) -> None:
        self._found, self._edges, pool_rows = read_state(saved, self.network.count)
        self.explored = len(self._edges.sources)
        self._pools = make_pools(pool_rows, self.network.arrays.scores.shape[1])
        self._make_room(self._found.members[:0])

    def graph(self) -> Explored:
        """Views of what has been explored, and of the communities that its edges lead to."""
        arrays: tuple[np.ndarray, ...] = self._edges
        lengths = self.explored, self.explored + 1, *[self._edges.starts[self.explored]] * 4
        edges = Edges(*(array[:length] for array, length in zip(arrays, lengths, strict=True)))
        # An expansion that had to stop for help may have found some more.
        bounds = self._found.starts[: self.explored + self._found.counts[QUEUED] + 1]
        return Explored(self._found.members[: bounds[-1]], bounds, edges)
