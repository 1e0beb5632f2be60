"""Whole program runs: their course, their record, and the commands around them."""

import functools
import gzip
import json

import pandas as pd
import pytest
import signalgp_twin as twin
from helpers import command, json_of
from test_machine import MEDIAN, program
from twins import follow, groups_of

from phylolex.evo import (
    Evolution,
    PhylolexError,
    Program,
    Settings,
    evaluate,
    read_programs,
    write_programs,
)
from phylolex.evo.programs.tasks import make_task
from phylolex.graphstore import Study, evolve

TAG = f"({'0' * 32})"


def successor_table(path, rows):
    path.write_text("n,next\n" + "".join(f"{n - 3},{n - 2}\n" for n in range(rows)))
    return path


@pytest.mark.parametrize(
    ("problem", "population", "length", "operations"),
    [
        ("median", 1000, 64, 1),
        ("small-or-large", 1000, 64, 3),
        ("grade", 1000, 128, 5),
        ("fizz-buzz", 1000, 128, 4),
    ],
)
def test_the_papers_defaults(problem, population, length, operations):
    evolution = Evolution(Settings(problem=problem, estimator="ancestor"))
    names = ("population", "max_length", "max_steps", "depth", "evaluations", "mutation_rate")
    assert [evolution.settings[name] for name in names] == [
        population,
        length,
        length,
        5,
        3e7,
        1e-3,
    ]
    assert len(evolution.problem.scorer.language.codes) == 33 + operations
    assert evolution.last_generation == 300


@pytest.mark.parametrize(
    ("sampling", "estimator"), [("full", "none"), ("down-sample", "ancestor"), ("cohort", "none")]
)
def test_a_run_stops_at_the_first_generation_with_a_solution(tmp_path, sampling, estimator):
    train, test = (
        successor_table(tmp_path / "train.csv", 12),
        successor_table(tmp_path / "test.csv", 70),
    )
    task, _ = make_task("table", train=train, test=test)
    settings = {"train": train, "test": test, "sampling": sampling, "estimator": estimator}
    settings |= {"population": 60, "max_length": 16, "mutation_rate": 0.03, "rate": 0.1, "seed": 1}
    evolution = Evolution(Settings(**settings))

    @functools.cache
    def solves(code):
        return all(
            twin.last_submission(code, inputs, 64, {}) == output
            for cases in (task.training, task.testing)
            for inputs, output in zip(cases.inputs.tolist(), cases.outputs, strict=True)
        )

    for tree in follow(evolution):
        candidates = {
            tree.population[individual]
            for individuals, cases in groups_of(evolution.sample)
            for individual in individuals
            if all(tree.population[individual].scores[case] for case in cases)
        }
        solvers = [taxon for taxon in candidates if solves(taxon.genome)]
        assert evolution.finished == bool(solvers)
    first = min(solvers, key=lambda taxon: taxon.id)
    for history in ("none", "pruned"):
        result = evolve(tmp_path / "study", history=history, progress=False, **settings)
        assert (result["solved"], result["winner"]) == (True, first.id)
        assert result["generations"] == evolution.generation > 0
        run = Study(tmp_path / "study").run()
        assert (run.finished, run.program().instructions) == (True, first.genome)
        simple = run.program(simplified=True).instructions
        assert solves(simple)
        assert not any(solves(simple[:at] + simple[at + 1 :]) for at in range(len(simple)))
    assert run.genome() == run.program()
    result["settings"]["evaluations"] = 10**9
    assert evolve(tmp_path / "study", evaluations=10**9, progress=False, **settings) == result


def test_a_seed_gives_this_program_run_for_good(study):
    settings = {"problem": "fizz-buzz", "sampling": "cohort", "estimator": "relative", "rate": 0.05}
    result = evolve(study, population=100, generations=50, seed=1, **settings)
    assert (result["run"], result["winner"], result["taxa"]) == ("ccf3352f4c0faf86", 1274, 144)
    assert Study(study).run().series().generation.tolist() == [0, 20, 40, 50]


def test_a_program_that_fits_only_the_training_cases_is_no_solution(tmp_path):
    (train := tmp_path / "train.csv").write_text("x,y\n1,1\n2,2\n")
    (test := tmp_path / "test.csv").write_text("x,y\n3,0.123456789\n4,1234567\n")
    result = evolve(tmp_path / "study", train=train, test=test, generations=20, seed=1)
    assert (result["best_score"], result["solved"], result["solution"]) == (2, False, None)
    assert result["generations"] == 20


def test_a_table_of_labels_from_the_command_line(study, tmp_path):
    rows = [f"{x};{y};{'in range' if x < y else 'too high'}" for x in range(5) for y in range(5)]
    (table := tmp_path / "sensor é.csv").write_text("\n".join(["Value;Limit;Verdict", *rows]))
    printed = command("run", study, "--train", table, "--seed", 2).stdout
    (saved := tmp_path / "printed.sgp").write_text(printed[printed.index("# The solution") :])
    scored = json_of("evaluate", saved, "--train", table, "--outputs")
    assert [(row["passes"], row["solves"]) for row in scored] == [("1" * 25, True)] * 2
    assert scored[1]["outputs"] == [row.split(";")[2] for row in rows]
    run = Study(study).run()
    assert command("program", study).stdout == run.result["solution"]
    assert str(tmp_path) not in json.dumps(run.manifest)
    assert run.cases().query("set == 'training'").label.tolist() == scored[1]["outputs"]
    parent = run.edges().set_index("child").parent[run.result["winner"]]
    diff = json_of("program", study, "--against", parent)["diff"].splitlines()[2:]
    added = {line[1:] for line in diff if line.startswith("+")}
    old, new = (set(map(str, run.program(taxon).instructions)) for taxon in (parent, None))
    assert diff
    assert new - old <= added <= new
    table.unlink()
    assert len(run.program(parent, simplified=True).instructions) < len(old)


@pytest.mark.parametrize(
    ("row", "tolerance", "passes"),
    [
        ("0.1,0.2,0,0.3", 0, True),
        ("0.1,0.2,0.3,0", 0, True),
        ("1000.1,0,1000,0.1", 0, True),
        ("1,2,0,3.01", 0, False),
        ("1,2,0,3.01", 0.02, True),
        ("1e-12,0,0,2e-12", 0, False),
        ("1e12,0,1e12,1e-12", 0, False),
        ("2000000000.5,0,0,2000000001.5", 0, False),
        ("1e15,1,0,1e15", 0, False),
    ],
)
def test_a_row_passes_within_its_own_rounding_or_the_tolerance(tmp_path, row, tolerance, passes):
    (table := tmp_path / "t.csv").write_text(f"a,b,c,result\n{row}\n0.5,0,0,0.5\n")
    code = program("Add 0 1 3", "Sub 3 2 3", "SubmitOutput 3")
    assert evaluate(code, train=table, tolerance=tolerance)[0]["passes"] == f"{passes:d}1"


def test_a_long_table_gets_300_generations_and_says_how_its_columns_are_taken(tmp_path, caplog):
    rows = "".join(f"{n},{n},1,2\n" for n in range(250))
    (table := tmp_path / "t.csv").write_text(f",input2,input1,target\n{rows}")
    evolution = Evolution(Settings(train=table))
    assert evolution.last_generation == 300
    assert evolution.problem.scorer.task.training.inputs[7].tolist() == [1, 7]
    assert "'input1', 'input2'; the output is 'target'; left out: the unnamed" in caplog.text
    table.write_text(f"input1,inptu2,output,\n{rows.replace(',2\n', ',\n')}")
    Evolution(Settings(train=table))
    assert caplog.messages[-1].endswith("left out: 'inptu2'")
    table.write_text(f",target,input1,input2\n{rows}")
    with pytest.raises(PhylolexError, match="line 1: the last column is an input"):
        Evolution(Settings(train=table))


def test_a_runs_id_follows_its_cases_and_not_their_file(tmp_path):
    def run_id(**settings):
        return Evolution(Settings(problem="median", population=2, seed=1, **settings)).id

    task, _ = make_task("median")
    table = pd.DataFrame(task.training.inputs, columns=["input1", "input2", "input3"])
    table.assign(output1=task.training.outputs).to_csv(tmp_path / "same.csv", index=False)
    assert run_id() == run_id(train=tmp_path / "same.csv", phenotypes=False)
    changes = [{}, {"case_seed": 1}, {"test": tmp_path / "same.csv"}, {"max_steps": 9}]
    changes += [{"max_length": 9}, {"slip_rate": 0}]
    assert len({run_id(**change) for change in changes}) == len(changes)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"problem": "median", "traits": 5}, "traits does not apply to median"),
        ({"problem": "nk", "max_steps": 5}, "max-steps does not apply to nk"),
        ({"problem": "grade", "tolerance": 1}, "tolerance does not apply to grade"),
        ({"problem": "table"}, "needs a training file"),
        ({"problem": "median", "max_steps": 10**6}, "max-steps is"),
        ({"problem": "median", "population": 10**6}, "population x max-length"),
    ],
)
def test_bad_settings_are_refused(study, settings, complaint):
    with pytest.raises(PhylolexError, match=complaint):
        evolve(study, **settings)
    assert not study.exists()


@pytest.mark.parametrize("name", ["out.sgp", "out.sgp.gz"])
def test_programs_come_back_from_a_file_as_they_were(tmp_path, name):
    first = program(*MEDIAN, f"Terminal -8 8 0 {2**32 - 1}", "Terminal 1 2 3 5")._replace(tag=6)
    programs = [first, Program((), "empty one"), first._replace(id="007"), first._replace(id=12)]
    write_programs(path := tmp_path / name, programs)
    assert read_programs(path) == programs
    text = gzip.decompress(path.read_bytes()) if name.endswith("gz") else path.read_bytes()
    assert f"\t({'0' * 29}101) Terminal [1, 2, 3]\n".encode() in text
    rows = json_of("evaluate", path, "--problem", "median")
    assert [(row["id"], row["score"]) for row in rows] == [
        (0, 100),
        ("empty one", 0),
        ("007", 100),
        (12, 100),
    ]


def test_a_file_as_people_type_it(tmp_path):
    text = f"\ufeff# mine\r\n\r\n {TAG}fn-0 # top\r\n{TAG}  submitoutput[ 1,+2 , -3 ]\r\n\r\n"
    (path := tmp_path / "typed.sgp").write_bytes(text.encode())
    assert read_programs(path, ["SubmitOutput"]) == [program("SubmitOutput 1 2 -3")]


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ([f"{TAG} Inc [1, 2]"], "line 3: .* should be"),
        ([f"{TAG} Inc [1, 2, 3] junk"], "line 3: .* should be"),
        (["(0101) Inc [1, 2, 3]"], "line 3: .*32 binary digits"),
        (["", f"{TAG} Nand [1, 2, 3]"], "line 4: Nand is not an operation"),
        ([f"{TAG} SubmitA [1, 2, 3]"], "line 3: SubmitA is not .* SubmitOutput"),
        ([f"{TAG} Inc [9, 2, 3]"], "line 3: arguments should be from -8 to 8"),
        ([f"{TAG} Inc [1, 2, 3]", f"{TAG} Fn-1"], "line 4: a second module"),
        (["!2", f"{TAG} Inc [1, 2, 3]"], "line 4: .* before"),
        (["!2", "!3"], "line 4: .* from line 3 has no"),
        (["!2"], "line 3: .* has no"),
        ([f"{TAG} Inc [1, 2, 3]"] * 10_001, "line 10003: .* over the limit"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, lines, complaint):
    (path := tmp_path / "bad.sgp").write_text("\n".join(["!1", f"{TAG} Fn-0", *lines]))
    with pytest.raises(PhylolexError, match=f"bad.sgp: {complaint}"):
        evaluate(path, problem="median")


@pytest.mark.parametrize("line", ["Inc 9", "Inc 0 0 0 -1", "Fork"])
def test_a_bad_program_from_python_is_refused(line):
    with pytest.raises(PhylolexError):
        evaluate(program(line), problem="median")
