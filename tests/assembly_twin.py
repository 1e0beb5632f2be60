"""Community assembly in exact fractions, straight from the definitions."""

import functools
from collections import Counter
from fractions import Fraction

import numpy as np


def probabilities(rows):
    """By the recursion over the cases that are left, which knows nothing of ties or dominance."""

    @functools.cache
    def within(pool, cases):
        if len(pool) == 1 or not cases:
            return {member: Fraction(1, len(pool)) for member in pool}
        shares = Counter()
        for case in cases:
            best = max(rows[member][case] for member in pool)
            elite = tuple(member for member in pool if rows[member][case] == best)
            for member, share in within(elite, cases - {case}).items():
                shares[member] += share / len(cases)
        return shares

    shares = within(tuple(range(len(rows))), frozenset(range(len(rows[0]))))
    return [shares.get(member, Fraction(0)) for member in range(len(rows))]


def stable(members, scores, population, generations, threshold=0.5):
    members = sorted(members)
    while True:
        shares = probabilities([scores[member] for member in members])
        staying = [
            member
            for member, share in zip(members, shares, strict=True)
            if (1 - (1 - share) ** population) ** generations >= threshold
        ]
        if staying == members:
            return tuple(members)
        *_, last = min(zip(shares, (list(scores[m]) for m in members), members, strict=True))
        members = staying or [member for member in members if member != last]


def invasions(community, counts, scores, *survival):
    """{invader: (target, probability)}, from `counts[p][q]` mutants of p with the phenotype q."""
    weights = Counter()
    for member in community:
        for invader, count in counts.get(member, {}).items():
            weights[invader] += Fraction(count, sum(counts[member].values()))
    targets = {invader: stable({*community, invader}, scores, *survival) for invader in weights}
    changed = {invader: target for invader, target in targets.items() if target != community}
    total = sum(weights[invader] for invader in changed)
    return {invader: (target, weights[invader] / total) for invader, target in changed.items()}


def hitting(steps):
    """From node 0, by making each node in turn the end and walking until nothing moves."""
    chances = np.empty(len(steps))
    for node in range(len(steps)):
        stopped = steps.copy()
        stopped[node] = np.eye(len(steps))[node]
        chances[node] = np.linalg.matrix_power(stopped, 2**24)[0, node]
    return chances
