"""Sampling one program's mutants, against the plain twins of the machine and the operator."""

import random
from collections import Counter

import numpy as np
import pytest
import signalgp_twin as twin
from scipy import stats
from test_machine import awkward_task, dense_program

from phylolex.analysis.networks.spaces import ProgramSpace
from phylolex.evo import Instruction, Program
from phylolex.evo.hashing import RowIndex
from phylolex.evo.programs.edits import edited
from phylolex.evo.programs.scoring import Scorer
from phylolex.evo.programs.tasks import make_task

MEDIAN = make_task("median")[0]
LARGER_OF_TWO = tuple(
    Instruction(*parts)
    for parts in [
        ("SubmitOutput", 0),
        ("TestLess", 0, 1, 3),
        ("If", 3),
        ("SubmitOutput", 1),
        ("Close",),
        ("Inc", 5),
    ]
)


def space_of(task, mutants, *, max_length=64, max_steps=64, rate=0.001, slip_rate=0.05, seed=0):
    settings = {"max_length": max_length, "max_steps": max_steps}
    return ProgramSpace(
        task, settings | {"mutation_rate": rate, "slip_rate": slip_rate}, mutants, seed
    )


def dense(rng):
    """A program for the awkward task, which takes numbers through SubmitOutput alone."""
    return tuple(
        line._replace(operation=line.operation.replace("Echo", "Output"))
        for line in dense_program(rng)
    )


def counted(space, program):
    survey = space.survey(space.language.encode(program))
    pairs = zip(space.scores(survey.phenotypes).tolist(), survey.counts.tolist(), strict=True)
    return Counter({tuple(scores): count for scores, count in pairs if count})


def examples_of(space, program):
    code = space.language.encode(program)
    survey = space.survey(code)
    own_edits = np.split(survey.edits, survey.examples["edits"].cumsum()[:-1])
    scores = space.scores(survey.phenotypes)[survey.examples["phenotype"]].tolist()
    return [space.language.decode(edited(code, edits)) for edits in own_edits], scores


def slipped(program, i, j, max_length):
    result = program[:j] + program[i:]
    return result if len(result) <= max_length else program


def twin_mutant(program, rng, names, max_length, rate, slip_rate):
    def drawn():
        return [rng.choice(names), *(rng.randint(-8, 8) for _ in "abc"), rng.getrandbits(32)]

    mutant, length = [], len(program)
    for instruction in program:
        fields = list(instruction)
        for place in range(4):
            if rng.random() < rate:
                fields[place] = drawn()[place]
        if rng.random() < rate and length < max_length:
            mutant.append(Instruction(*drawn()))
            length += 1
        if rng.random() < rate and length > 1:
            length -= 1
        else:
            mutant.append(Instruction(*fields))
    ends = (rng.randrange(length), rng.randrange(length)) if rng.random() < slip_rate else (0, 0)
    return slipped(tuple(mutant), *ends, max_length)


@pytest.mark.parametrize(("cases", "steps"), [(12, 25), (70, 90)])
def test_no_shortcut_changes_a_count(cases, steps):
    rng = random.Random(cases)
    task = awkward_task(rng, cases)
    # One space serves all, so what it remembers of one program is offered to the next.
    space = space_of(task, 500, max_length=30, max_steps=steps, rate=0.0)
    scorer = Scorer(task, {"max_steps": steps})
    for _ in range(25):
        program = dense(rng)[:12]
        places = range(len(program))
        mutants = {slipped(program, i, j, 30) for i in places for j in places} - {program}
        expected = Counter(tuple(scorer.score(Program(mutant))[0].tolist()) for mutant in mutants)
        assert counted(space, program) == expected


def test_examples_have_their_phenotypes():
    rng = random.Random(3)
    task = awkward_task(rng, 6)
    space = space_of(task, 300, max_length=40, max_steps=40, rate=0.02)
    for _ in range(60):
        program = dense(rng)
        examples, scores = examples_of(space, program)
        assert examples[0] == program
        assert len(set(examples)) == len(examples)
        assert [twin.passes(example, task, 40) for example in examples] == scores


def test_no_case_is_wrongly_spared_by_several_edits():
    rng = random.Random(6)
    task = awkward_task(rng, 70)
    # With only two mutants a survey, each of them is an example.
    space = space_of(task, 2, max_length=40, max_steps=30, rate=0.01, slip_rate=0.3)
    scorer = Scorer(task, {"max_steps": 30})
    for _ in range(1000):
        examples, scores = examples_of(space, dense(rng))
        assert [scorer.score(Program(example))[0].tolist() for example in examples] == scores
        assert len(examples) == 3


def test_mutants_follow_the_twin_operator():
    rng, mutants = random.Random(4), 4000
    space, scorer = space_of(MEDIAN, mutants, rate=0.005), Scorer(MEDIAN, {"max_steps": 64})
    seen = {LARGER_OF_TWO}
    while len(seen) <= mutants:
        seen.add(twin_mutant(LARGER_OF_TWO, rng, list(space.language.codes), 64, 0.005, 0.05))
    theirs = Counter(tuple(scorer.score(Program(m))[0].tolist()) for m in seen - {LARGER_OF_TWO})
    ours = counted(space, LARGER_OF_TWO)
    assert ours.total() == mutants
    common = [scores for scores, count in (ours + theirs).items() if count >= 20]
    table = [[side[scores] for scores in common] for side in (ours, theirs)]
    assert len(common) >= 4
    assert stats.chi2_contingency([[*row, mutants - sum(row)] for row in table]).pvalue > 0.001


def test_one_instruction_has_only_so_many_mutants():
    assert counted(space_of(MEDIAN, 100, rate=0.0, slip_rate=0.0), LARGER_OF_TWO) == {}
    assert counted(space_of(MEDIAN, 100, rate=0.0, slip_rate=1.0), LARGER_OF_TWO[:1]) == {}
    # Two redraws at once are too rare to be met, so there are 33 operations and 3 x 16 arguments.
    space = space_of(MEDIAN, 100, max_length=1, rate=1e-9, slip_rate=0.0)
    assert counted(space, LARGER_OF_TWO[:1]).total() == 81


def test_a_survey_depends_on_the_seed_and_the_genotype_alone():
    used = space_of(MEDIAN, 500)
    counted(used, LARGER_OF_TWO[:4])
    first = examples_of(used, LARGER_OF_TWO)
    assert first == examples_of(space_of(MEDIAN, 500), LARGER_OF_TWO)
    assert first != examples_of(space_of(MEDIAN, 500, seed=1), LARGER_OF_TWO)


def test_rows_are_numbered_as_they_first_come():
    rng, index, numbers = np.random.default_rng(5), RowIndex(3), {}
    for size in (1, 5, 40, 2000, 3, 5000):
        rows = rng.integers(-6, 6, (size, 3)) << 60
        expected = [numbers.setdefault(tuple(row), len(numbers)) for row in rows.tolist()]
        assert index.add(rows).tolist() == expected
    assert list(map(tuple, index.rows.tolist())) == list(numbers)
