"""The SignalGP machine against its plain twin, and against the authors' recorded results."""

import gzip
import json
import math
import random

import numpy as np
import pandas as pd
import pytest
import signalgp_twin as twin

from phylolex.evo import Instruction, Program, evaluate, simplify
from phylolex.evo.programs.cases import Cases, Task
from phylolex.evo.programs.scoring import Scorer
from phylolex.evo.programs.tasks import make_task
from phylolex.evo.programs.words import SHARED_OPERATIONS

FLOW = ("If", "While", "Countdown", "Close", "Close", "Break", "Routine", "Call", "Return")
MEMORY = ("FullWorkingToGlobal", "FullGlobalToWorking", "WorkingToOutput", "InputToWorking")
AWKWARD = (
    0,
    0,
    1,
    -1,
    2,
    3,
    0.5,
    -0.5,
    7,
    2**31,
    -(2**31),
    2**31 - 1,
    -(2**31) - 0.5,
    1e308,
    5e-324,
)


def program(*lines):
    rows = (line.split() for line in lines)
    return Program(tuple(Instruction(name, *map(int, rest)) for name, *rest in rows))


def awkward_task(rng, cases):
    inputs = np.array([rng.choices(AWKWARD, k=3) for _ in range(cases)], float)
    both = Cases(inputs, tuple(rng.choice([0.0, 1.0, "yes"]) for _ in range(cases)))
    return Task("awkward", both, both, frozendict(SubmitYes="yes", SubmitOutput=None))


def dense_program(rng):
    """Few cells and a skewed choice of operations, so that instructions meet each other."""
    names = [*SHARED_OPERATIONS, "SubmitYes", "SubmitEcho", *["SubmitOutput"] * 4]
    names += [*FLOW * rng.randrange(4), *(*MEMORY, "Div", "Mod") * rng.randrange(4)]
    cells = rng.choice([range(4), range(-1, 5), [-8, 0, 1, 7, 8], range(-8, 9)])
    return tuple(
        Instruction(rng.choice(names), *rng.choices(cells, k=3), rng.getrandbits(32))
        for _ in range(rng.choice([1, 3, 8, 12, 16, 17, 40]))
    )


@pytest.mark.parametrize(
    ("cases", "steps"), [(1, 1), (5, 7), (8, 30), (20, 64), (70, 45), (3, 700)]
)
def test_random_programs_give_the_twins_outputs(cases, steps):
    rng = random.Random(cases)
    task = awkward_task(rng, cases)
    with_echo = task._replace(submissions=task.submissions | {"SubmitEcho": None})
    scorer, plain_scorer = (
        Scorer(with_echo, {"max_steps": steps}),
        Scorer(task, {"max_steps": steps}),
    )
    for _ in range(min(4000, 2_000_000 // (cases * steps))):
        code = dense_program(rng)
        expected = twin.outputs(code, with_echo, steps)
        assert repr(scorer.outputs(Program(code))) == repr(expected), code
        if all(instruction.operation != "SubmitEcho" for instruction in code):
            right = [ours == out for ours, out in zip(expected, task.training.outputs, strict=True)]
            passes, solves = plain_scorer.score(Program(code))
            assert (passes.tolist(), solves) == (right, all(right)), code


@pytest.mark.parametrize(
    ("lines", "steps", "expected"),
    [
        (["Inc 5", "While 5", "Inc 6", "SubmitOutput 6"], 100_000, 33_333),
        (["Inc 5", "SubmitOutput 5", "Routine"], 100_000, 33_333),
        (
            ["GlobalToWorking 0 5", "Inc 5", "WorkingToGlobal 5 0", "Call", "SubmitOutput 5"],
            1025,
            256,
        ),
        (
            ["GlobalToWorking 0 5", "Inc 5", "WorkingToGlobal 5 0", "Call", "SubmitOutput 5"],
            10**5,
            1,
        ),
        (["SetMem 5 8", "While 5", "Mult 5 5 5", "SubmitOutput 5"], 64, math.inf),
        (["SetMem 5 8", "While 5", "Mult 5 5 5", "Sub 5 5 6", "SubmitOutput 6"], 64, math.nan),
        (
            ["SetMem 5 8", "SetMem 6 -1", "While 5", "Mult 5 5 5", "Mod 5 6 7", "SubmitOutput 7"],
            64,
            0,
        ),
        (["Close", "Break", "Return", "SubmitOutput 5"], 64, None),
        ([], 64, None),
    ],
)
def test_runaway_programs_end_at_the_step_limit(lines, steps, expected):
    [row] = evaluate(program(*lines), problem="median", max_steps=steps, outputs=True)
    assert set(map(repr, row["outputs"])) == {repr(None if expected is None else float(expected))}


def test_a_path_for_every_case_at_the_largest_limits():
    code = program("Countdown 0", "Inc 1", "Close", "SubmitEcho 1", "Call", *["Nop"] * 9995)
    task, _ = make_task("fizz-buzz")
    [row] = evaluate(code, problem="fizz-buzz", max_steps=100_000, outputs=True)
    assert row["outputs"] == [
        None if n > 33_332 else n if 3 * n + 4 >= 100_000 else 0 for n in task.training.inputs[:, 0]
    ]


MEDIAN = (
    *("TestGreater 0 1 3", "If 3", "SwapMem 0 1", "Close", "TestGreater 1 2 3", "If 3"),
    *(
        "SwapMem 1 2",
        "Close",
        "TestGreater 0 1 3",
        "If 3",
        "SwapMem 0 1",
        "Close",
        "SubmitOutput 1",
    ),
)


def test_simplifying_keeps_every_pass_and_leaves_nothing_that_can_go():
    task, _ = make_task("median")
    padded = program("Inc 7", "If 7", *MEDIAN[:4], "Nop", "Close", "Add 5 6 4", *MEDIAN[4:], "Call")
    padded = padded._replace(instructions=padded.instructions[:-1], id=9)
    [simple] = simplify(padded, problem="median")
    code = simple.instructions
    assert (simple.id, len(code) <= len(MEDIAN)) == (9, True)
    assert all(twin.passes(code, task, 64) + twin.passes(code, task, 64, task.testing))
    for at in range(len(code)):
        assert not all(twin.passes(code[:at] + code[at + 1 :], task, 64, task.testing))


def test_the_authors_vectors(reference):
    with gzip.open(reference / "signalgp-vectors.jsonl.gz") as file:
        vectors = pd.DataFrame(map(json.loads, file))
    assert len(vectors) == 1100
    for (problem, steps), group in vectors.groupby(["problem", "steps"]):
        programs = [Program(tuple(Instruction(*row) for row in rows)) for rows in group.program]
        task = {"problem": problem, "max_steps": steps, "cases": reference / "cases"}
        rows = evaluate(programs, outputs=True, **task)
        assert [row["passes"] for row in rows] == group.passes.tolist()
        if problem == "median":
            recorded = [[text and float(text) for text in texts] for texts in group.outputs]
            assert repr([row["outputs"][:20] for row in rows]) == repr(recorded)


def test_the_authors_genotypes(reference):
    mutants = pd.read_csv(reference / "median-mutants.csv.gz").query("is_original == 1")
    rows = evaluate(
        reference / "median-genotypes.sgp.gz", problem="median", cases=reference / "cases"
    )
    ours = {row["id"]: list(map(int, row["passes"])) for row in rows}
    assert len(mutants) == 300
    for original in mutants.itertuples():
        assert ours[original.genotype_id] == json.loads(original.training_case_scores)
