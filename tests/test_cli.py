import signal
import subprocess
import sys

import pytest
from helpers import command, json_of

from phylolex.cli import main
from phylolex.evo import PhylolexError
from phylolex.graphstore import evolve


def test_run_and_stats_print_json(study):
    options = (
        "--problem nk --n 7 --sampling cohort --rate 0.3 --estimator relative --depth unlimited"
    )
    result = json_of("run", study, *options.split(), "--generations", 9)
    keys = "run generations evaluations best_score coverage solved taxa engine_seconds"
    assert result.keys() >= set(keys.split())
    assert (result["settings"]["rate"], result["settings"]["depth"]) == (1 / 3, "unlimited")
    [row] = json_of("stats", study)
    assert row.keys() >= {"roots", "leaves", "max_depth"}
    assert (row["run"], row["taxa"], row["coverage"]) == (result["run"], result["taxa"], None)
    assert result["run"] in command("stats", study).stdout


def test_the_named_queries_are_listed():
    listed = {named["name"]: named for named in json_of("query", "--list")}
    assert listed.keys() >= {"lineage", "mrca", "descendants", "case-changes", "sinks", "dead-ends"}
    assert [parameter["name"] for parameter in listed["mrca"]["parameters"]] == ["run", "a", "b"]


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ("--sampling half", "down-sample"),
        ("--problem onemax", "multipath-exploration"),
        ("--history some", "pruned"),
        ("--rate 1.5", "less than or equal to 1"),
        ("--rate nan", "rate"),
        ("--depth -1", "unlimited"),
        ("--depth deep", "unlimited"),
        ("--population 0", "greater than or equal to 1"),
        ("--population 1000000 --traits 1000", "100,000,000"),
        ("--sampling cohort --rate 0.001", "1,000 cohorts"),
        ("--problem nk --traits 5", "traits does not apply"),
        ("--problem nk --n 3 --k 3", "from 0 to n - 1"),
        ("--problem nk --n 100 --k 24", "limit"),
        ("--nk absent.csv", "cannot read absent.csv"),
        ("--evaluations 1000000000000000000", "1,000,000,000"),
        ("--stream --neo4j localhost", "bolt://"),
        ("--stream --neo4j bolt://localhost:768x", "bolt://host:7687"),
        ("--stream --neo4j bolt://me:secret@127.0.0.1", "NEO4J_PASSWORD"),
        ("--neo4j bolt://127.0.0.1", "--stream"),
        ("--generation 5", "--generations"),
    ],
)
def test_a_wrong_option_is_refused_before_any_work(study, options, told):
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit) as ended:
        main(["run", str(study), *options.split()])
    signal.signal(signal.SIGTERM, on_sigterm)
    [message] = ended.value.code.splitlines()
    assert told in message
    assert "secret" not in message
    assert not study.exists()


@pytest.mark.parametrize(
    ("settings", "told"),
    [({"estimator": "uncle"}, "'none', 'ancestor' or 'relative'"), ({"size": 3}, "population")],
)
def test_python_is_told_the_allowed_values_too(study, settings, told):
    with pytest.raises(PhylolexError, match=told):
        evolve(study, **settings)


@pytest.mark.parametrize("words", ["stats {}", "query {} lineage", "neo4j status {}"])
def test_a_mistyped_study_is_not_made(study, words):
    done = command(*(word.format(study) for word in words.split()))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "is not a study" in done.stderr
    assert not study.exists()


def test_help_imports_no_heavy_library():
    program = (
        "import atexit, sys; from phylolex.cli import main; sys.argv[1:] = ['--help']\n"
        "heavy = {'numpy', 'numba', 'pandas', 'pyarrow', 'neo4j', 'pydantic'}\n"
        "atexit.register(lambda: print(heavy & sys.modules.keys())); main()"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.endswith("set()\n")
