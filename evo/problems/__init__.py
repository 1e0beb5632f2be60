"""What the engine asks of a problem.

A problem keeps its genomes to itself, in numbered *slots*: twice as many as there are individuals,
so that a generation of children fits beside their parents. The engine only passes slot numbers.
"""

from typing import NamedTuple, Protocol

from phylolex.evo.arrays import CaseBits, Floats, Indices, Records, Words


class Brood(NamedTuple):
    """A generation of genomes. All but `mutations` have one entry a child."""

    slots: Indices
    mutation_counts: Indices  # 0 exactly when the genome equals its parent's
    mutations: Records  # in the children's order; the fields are the problem's own
    totals: Floats  # true sums of the scores on all cases


class Request(NamedTuple):
    """Evaluations to do: genome `slots[j]` on the cases `cases[j]`, into row `rows[j]`."""

    slots: Indices
    rows: Indices
    cases: CaseBits


class Problem(Protocol):
    cases: int
    worst_score: float

    def populate(self, rng: Words) -> Brood:
        """The first population. Its mutations lead from the problem's blank genome."""

    def breed(self, parents: Indices, spare: Indices, rng: Words) -> Brood:
        """One mutated child for each parent slot.

        A changed genome takes the next `spare` slot, and an unchanged one shares its parent's.
        """

    def evaluate(self, request: Request, scores: Floats) -> None:
        """Write the requested cells of the lane matrix `scores`, and no others."""

    def coverage(self, slots: Indices) -> int | None:
        """How many cases some of these genomes truly satisfies, if the problem defines that."""
