"""The mutation operator's rates, and what mutants take over from their parents."""

import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
import signalgp_twin as twin
from scipy import stats
from test_machine import awkward_task
from twins import assert_frequencies

from phylolex.evo.bits import packed
from phylolex.evo.problems import Request
from phylolex.evo.programs.scoring import Scorer
from phylolex.evo.programs.synthesis import Synthesis
from phylolex.evo.programs.tasks import make_task
from phylolex.evo.rng import seeded
from phylolex.evo.scores import blank_scores

MEDIAN = Scorer(make_task("median")[0], {"max_steps": 64})
OPERATIONS = 34


def edits_of(problem, brood):
    edits = pa.table(problem.mutation_columns(brood.mutations)).to_pandas()
    return edits.assign(child=np.repeat(np.arange(len(brood.slots)), brood.mutation_counts))


def children(length, max_length, rate, slip_rate, count):
    """The edits of many children of one parent."""
    problem, rng = Synthesis(MEDIAN, count, max_length, rate, slip_rate), seeded(length)
    parent = problem.populate(rng).mutation_counts.tolist().index(length)
    spare = np.arange(count, 2 * count, dtype=np.int32)
    brood = problem.breed(np.full(count, parent, np.int32), spare, rng)
    return edits_of(problem, brood), problem.program(parent).instructions


def assert_uniform(values, choices):
    counts = Counter(values)
    assert len(counts) == choices
    assert_frequencies(list(counts.values()), np.full(choices, 1 / choices))


def assert_rate(hits, trials, rate):
    assert stats.binomtest(int(hits), trials, rate).pvalue > 1e-5


def assert_random_instructions(edits):
    assert_uniform(edits.operation, OPERATIONS)
    for name in "abc":
        assert_uniform(edits[name], 17)
        assert (edits[name].min(), edits[name].max()) == (-8, 8)
    for bit in range(32):
        assert_rate((edits.tag.to_numpy() >> bit & 1).sum(), len(edits), 0.5)


def test_first_programs_are_uniform():
    problem = Synthesis(MEDIAN, 5000, 20, 0.001, 0.05)
    brood = problem.populate(seeded(1))
    assert_uniform(brood.mutation_counts, 20)
    assert brood.mutation_counts.min() == 1
    assert_random_instructions(edits_of(problem, brood))


@pytest.mark.parametrize(("rate", "count"), [(0.001, 150_000), (0.05, 5000)])
def test_each_point_mutation_comes_at_its_rate(rate, count):
    edits, parent = children(30, 64, rate, 0.0, count)
    kinds, trials = dict(list(edits.groupby("kind"))), 30 * count
    # A redraw that gives the same value is no edit.
    assert_rate(len(kinds["operation"]), trials, rate * (1 - 1 / OPERATIONS))
    assert_rate(len(kinds["argument"]), 3 * trials, rate * 16 / 17)
    assert_rate(len(kinds["insert"]), trials, rate)
    assert_rate(len(kinds["delete"]), trials, rate)
    assert_random_instructions(kinds["insert"])
    changed = 1 - (1 - rate * 33 / 34) ** 30 * (1 - rate * 16 / 17) ** 90 * (1 - rate) ** 60
    assert_rate(edits.child.nunique(), count, changed)
    for kind in ("operation", "argument"):
        assert_uniform(kinds[kind].position, 30)
        assert kinds[kind].tag.tolist() == [parent[at].tag for at in kinds[kind].position]
    assert_uniform(kinds["delete"].tag, 30)


def test_a_lone_edit_falls_on_any_place_and_changes_one_field():
    edits, parent = children(6, 64, 0.02, 0.0, 60_000)
    lone = edits.drop_duplicates("child", keep=False)
    assert_uniform(lone[lone.kind == "insert"].position, 6)
    redraws = lone[lone.kind.isin(["operation", "argument"])]
    changes = [
        [(name, getattr(row, name)) for name in parent[0]._fields
         if getattr(row, name) != getattr(parent[row.position], name)]
        for row in redraws.itertuples()
    ]  # fmt: skip
    assert set(map(len, changes)) == {1}
    assert_uniform([name for [(name, _)] in changes if name != "operation"], 3)
    first = [change for [change], at in zip(changes, redraws.position, strict=True) if at == 0]
    assert_uniform([value for name, value in first if name == "operation"], OPERATIONS - 1)
    assert_uniform([value for name, value in first if name == "b"], 16)


@pytest.mark.parametrize("max_length", [6, 8, 12])
def test_slips_take_each_pair_of_places_that_fits(max_length):
    edits, _ = children(6, max_length, 0.0, 0.05, 100_000)
    seen = Counter(zip(edits.kind, edits.position, edits.length, strict=True))
    possible = [
        ("slip-repeat" if i < j else "slip-delete", min(i, j), abs(i - j))
        for i in range(6)
        for j in range(6)
        if i != j and 6 + j - i <= max_length
    ]
    assert set(seen) == set(possible)
    assert_uniform(seen.elements(), len(possible))
    assert_rate(len(edits), 100_000, 0.05 * len(possible) / 36)


@pytest.mark.parametrize(
    ("cases", "max_length", "rate", "slip_rate"),
    [
        (5, 1, 0.5, 1.0),
        (9, 3, 1.0, 1.0),
        (20, 12, 0.02, 0.3),
        (70, 30, 0.006, 0.3),
        (300, 24, 0.01, 0.2),
    ],
)
def test_mutants_score_as_the_twin_does(cases, max_length, rate, slip_rate):
    """Parents know changing sets of cases, and pass that on to children where they may."""
    population, rng, choices = 30, seeded(cases), np.random.default_rng(cases)
    task = awkward_task(random.Random(cases), cases)
    problem = Synthesis(Scorer(task, {"max_steps": 40}), population, max_length, rate, slip_rate)
    brood, everyone, before = problem.populate(rng), np.arange(population, dtype=np.int32), None
    for _ in range(min(150, 8000 // cases)):
        programs = [problem.program(slot).instructions for slot in brood.slots]
        assert all(1 <= len(code) <= max_length for code in programs)
        rebuilt = list(before or [()] * population)
        for edit in edits_of(problem, brood).to_dict("records"):
            rebuilt[edit["child"]] = twin.edited(rebuilt[edit["child"]], edit)
        assert rebuilt == programs
        if before:
            changed = [old != new for old, new in zip(before, programs, strict=True)]
            assert changed == (brood.mutation_counts > 0).tolist()
        asked = choices.random((population, cases)) < choices.choice([0.05, 0.4, 1])
        scores = blank_scores(population, cases, -1)
        problem.evaluate(Request(brood.slots, everyone, packed(asked)), scores)
        true = {code: twin.passes(code, task, 40) for code in set(programs)}
        expected = np.array([true[code] for code in programs])
        assert (scores.values[:, :cases] == np.where(asked, expected, -1)).all()
        # Programs that tell cases apart breed most, which keeps the test away from dull ones.
        weights = 0.02 + expected.std(axis=1)
        parents = choices.choice(population, population, p=weights / weights.sum())
        before, slots = [programs[parent] for parent in parents], brood.slots[parents]
        spare = np.setdiff1d(np.arange(2 * population, dtype=np.int32), slots)
        brood = problem.breed(slots, spare, rng)
