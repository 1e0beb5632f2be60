import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from helpers import PHYLOLEX, assert_graph_equals, command, json_of, wait_for

from phylolex.analysis import (
    SweepError,
    assemble,
    check_prediction,
    compare,
    dry_run,
    landscape,
    sweep,
)
from phylolex.analysis.experiments import cluster
from phylolex.analysis.experiments.ledger import Ledger
from phylolex.analysis.experiments.plan import read_plan
from phylolex.evo import PhylolexError, Settings
from phylolex.graphstore import Run, Study, evolve, resume, verify

EXAMPLES = Path(__file__).parents[1] / "examples"
# Runs of 2,500 generations are made in the study, and the brief ones in memory.
PLAN = frozendict(
    traits=8,
    population=20,
    mutation_rate=0.05,
    generations=[30, 2500],
    sampling=["full", "cohort"],
    rate=0.25,
    estimator=["none", "relative"],
    replicates=2,
)
BRIEF = PLAN | {"generations": 30}
ENDLESS = "traits = 8\npopulation = 20\ngenerations = 900_000_000\nhistory = 'none'\n"


def contents(study):
    """All of every record but its time. The tables are there by their checksums."""
    return {
        run.id: run.manifest | {"result": run.result | {"engine_seconds": 0}, "checksum": None}
        for run in Study(study).runs()
    }


def stamps(study):
    return {path: path.stat().st_mtime_ns for path in study.glob("runs/*/manifest.json")}


def first_seed(plan):
    return next(read_plan(plan).conditions[0].orders()).settings["seed"]


def quiet_sweep(study, plan, **options):
    return sweep(study, plan, progress=False, **options)


@contextlib.contextmanager
def started(*words, **options):
    with subprocess.Popen(list(map(str, words)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def dask_cluster(folder, workers):
    dask, file = Path(sys.executable).with_name("dask"), folder / "scheduler.json"
    local = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
    with contextlib.ExitStack() as stack:

        def start(*words):
            options = {"cwd": folder, "stderr": subprocess.DEVNULL}
            return stack.enter_context(started(dask, *words, *local, **options))

        scheduler = start("scheduler", "--port", 0, "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        alone = ("--nthreads", 1, "--no-nanny", "--local-directory", folder)
        yield address, scheduler, [start("worker", address, *alone) for _ in range(workers)]


def test_one_worker_two_and_a_cluster_that_loses_one_make_the_same_runs(tmp_path, monkeypatch):
    # The paths are relative, and so mean nothing to the cluster, as when no disk is shared.
    monkeypatch.chdir(tmp_path)
    Path("scores.csv").write_text("genome,score_0,score_1\n00,1,2\n01,2,1\n10,0,3\n11,3,0\n")
    Path("sums.csv").write_text("a,b,output\n1,2,3\n2,5,7\n4,4,8\n9,1,10\n")
    plan = {"population": 20, "rate": 0.5, "replicates": 3, "generations": [30, 2500]}
    plan["conditions"] = [
        {"traits": 8, "sampling": "cohort", "estimator": ["none", "relative"], "history": "all"},
        {"nk": "scores.csv"},
        {"train": "sums.csv", "sampling": "down-sample", "estimator": "ancestor"},
        {"problem": "median"},
    ]
    results = quiet_sweep("one", plan, workers=1)
    quiet_sweep("two", plan, workers=2)
    Path("elsewhere").mkdir()
    with (
        dask_cluster(tmp_path / "elsewhere", 2) as (address, _, workers),
        cluster.connected(address) as client,
        ThreadPoolExecutor(1) as thread,
    ):
        client.wait_for_workers(2, timeout=60)
        count, settle = itertools.count(1), Ledger.settle

        def settle_or_kill(*arguments):
            if next(count) == 15:
                workers[0].kill()
            settle(*arguments)

        monkeypatch.setattr(Ledger, "settle", settle_or_kill)
        swept = thread.submit(quiet_sweep, "dask", plan, scheduler=address)
        assert [run["run"] for run in swept.result(250)] == [run["run"] for run in results]
        assert workers[0].wait(10) == -signal.SIGKILL
    assert len(contents("one")) == len(results) == 30
    assert contents("one") == contents("two") == contents("dask")
    assert landscape("dask", problem="nk", progress=False)["genotypes"] == 4


def test_each_run_is_the_one_that_run_makes_of_its_settings(study, tmp_path):
    results = quiet_sweep(study, PLAN)
    assert [(run["condition"], run["replicate"]) for run in results] == [
        (condition, replicate) for condition in range(1, 7) for replicate in (1, 2)
    ]
    for result in results:
        assert result["settings"].keys() <= Settings.model_fields.keys()
        evolve(tmp_path / "by hand", progress=False, **result["settings"])
    assert contents(study) == contents(tmp_path / "by hand")
    assert not any(row["faults"] for row in verify(study, progress=False))


def test_a_plan_again_does_only_what_is_missing_or_damaged(study, caplog):
    first = quiet_sweep(study, BRIEF)
    before, whole = stamps(study), contents(study)
    assert quiet_sweep(study, BRIEF) == first
    assert stamps(study) == before
    damaged = Study(study).run(first[0]["run"])
    (damaged.folder / damaged.files()[0]).write_bytes(b"lost")
    [longer] = resume(study, first[1]["run"], 40, progress=False)
    assert [row["made"] for row in dry_run(study, BRIEF, replicates=3)] == [1, 2, 2]
    again = quiet_sweep(study, BRIEF, replicates=3)
    assert len(again) == 9
    changed = {path.parent.name for path, time in before.items() if stamps(study)[path] != time}
    assert changed == {damaged.id, longer["run"]}
    assert contents(study)[damaged.id] == whole[damaged.id]
    assert again[1]["generations"] == again[1]["settings"]["generations"] == 40
    assert "past the plan's limit" in caplog.text
    (damaged.folder / "manifest.json").write_text("{")
    quiet_sweep(study, BRIEF)
    assert contents(study)[damaged.id] == whole[damaged.id]
    quiet_sweep(study, BRIEF | {"sampling": "cohort", "history": "all"})
    assert sum(run.history == "all" for run in Study(study).runs()) == 4


def test_a_failed_run_is_reported_and_the_others_are_made(study, tmp_path):
    (plan := tmp_path / "plan.toml").write_text("traits = 4\ngenerations = 3\nreplicates = 4")
    blocked = next(read_plan(plan).conditions[0].orders()).run
    Study.create(study).folder(Run, blocked).write_text("a file in the way")
    done = command("sweep", study, plan, "--json", "--workers", 1)
    assert done.returncode == 1
    assert f"Run {blocked} failed" in done.stderr
    assert "1 of 4 runs were not made" in done.stderr
    assert "left" in done.stderr
    assert [run["replicate"] for run in json.loads(done.stdout)] == [2, 3, 4]
    assert json_of("sweep", study, plan, "--dry-run")[0]["made"] == 3


def test_a_worker_that_is_killed_takes_only_its_own_run_with_it(study, tmp_path):
    plan = tmp_path / "plan.toml"
    plan.write_text(ENDLESS.replace("900_000_000", "[900_000_000, 5, 6]"))
    with ThreadPoolExecutor(1) as thread:
        swept = thread.submit(quiet_sweep, study, plan, workers=1)
        [card] = wait_for(lambda: list(study.glob("runs/*/.owner/*/owner.json")))
        os.kill(json.loads(card.read_text())["pid"], signal.SIGKILL)
        with pytest.raises(SweepError, match=r"1 of 3 .* memory runs out") as raised:
            swept.result(60)
    assert [run["generations"] for run in raised.value.results] == [5, 6]


@pytest.mark.parametrize(
    ("stop", "number"),
    [(os.killpg, signal.SIGINT), (os.killpg, signal.SIGTERM), (os.kill, signal.SIGKILL)],
)
def test_a_stopped_sweep_leaves_checkpoints_and_no_process(study, tmp_path, stop, number):
    (plan := tmp_path / "plan.toml").write_text(f"{ENDLESS}replicates = 3\ncheckpoint_every = 0.2")
    words = PHYLOLEX, "sweep", study, plan, "--workers", 2
    with started(*words, stderr=subprocess.PIPE, process_group=0) as process:
        wait_for(lambda: len(stamps(study)) == 2)
        workers = psutil.Process(process.pid).children()
        stop(process.pid, number)
        told = process.communicate(timeout=60)[1]  # the workers hold the pipe too
    assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert "Traceback" not in told
    assert len(workers) == 2
    for worker in workers:
        with contextlib.suppress(psutil.NoSuchProcess):
            wait_for(lambda worker=worker: worker.status() == psutil.STATUS_ZOMBIE, 10)
    assert len(list(study.glob("runs/*"))) == 2
    for run in Study(study).runs():
        [result] = resume(study, run.id, run.generation + 1, progress=False)
        assert result["resumed_from"] == run.generation


@pytest.mark.parametrize("generations", [30, 6000])
def test_two_sweeps_of_one_plan_share_the_work(study, monkeypatch, generations):
    made, settle = [], Ledger.settle
    monkeypatch.setattr(Ledger, "settle", lambda *args: (made.append(args[1].run), settle(*args)))
    plan = PLAN | {"generations": generations, "replicates": 4 if generations > 30 else 40}
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda _: quiet_sweep(study, plan, workers=1), range(2))
    assert first == second
    assert len(first) == len(contents(study)) <= len(made) < 1.5 * len(first)


def test_a_comparison_knows_of_the_runs_that_a_sweep_still_owes(study):
    plan = BRIEF | {"sampling": "cohort"}
    blocked = Study.create(study).folder(Run, next(read_plan(plan).conditions[0].orders()).run)
    blocked.write_text("a file in the way")
    with pytest.raises(SweepError):
        quiet_sweep(study, plan)
    blocked.unlink()
    assert compare(study).attrs["left_out"]["unfinished"] == 1
    quiet_sweep(study, plan, replicates=3)
    assert compare(study).attrs["left_out"]["unfinished"] == 0
    assert not list(study.glob(".sweeps/*"))


def test_a_condition_stays_whole_however_its_budget_is_worded(study, tmp_path):
    plan = {"traits": 10, "population": 20, "rate": 0.5}
    quiet_sweep(study, plan | {"generations": 30, "replicates": 3})
    quiet_sweep(study, plan | {"evaluations": 6000, "sampling": ["full", "cohort"]}, replicates=6)
    assert list(compare(study, "sampling").runs)[:1] == [12]
    assert compare(study, "sampling").stratum.nunique() == 1
    (tmp_path / "same.csv").write_text("a,b,output\n1,2,2\n2,5,5\n4,7,7\n9,1,1\n")
    plan = {"train": tmp_path / "same.csv", "generations": 100}
    evolve(study, progress=False, **plan | {"generations": 50, "seed": first_seed(plan)})
    [result] = quiet_sweep(study, plan)
    assert (result["solved"], result["settings"]["generations"]) == (True, 100)


def test_a_cluster_finishes_a_stopped_run_and_its_loss_is_a_plain_error(study, tmp_path):
    [result] = quiet_sweep(
        tmp_path / "whole", plan := BRIEF | {"sampling": "full", "replicates": 1}
    )
    evolve(study, progress=False, **result["settings"] | {"generations": 10})
    (endless := tmp_path / "plan.toml").write_text(ENDLESS)
    with dask_cluster(tmp_path, 1) as (address, scheduler, _), ThreadPoolExecutor(1) as thread:
        quiet_sweep(study, plan, scheduler=address)
        assert contents(study) == contents(tmp_path / "whole")
        quiet_sweep(study, plan | {"phenotypes": True}, scheduler=address)
        quiet_sweep(study, plan | {"history": "all"}, scheduler=address)
        assert (Study(study).run().history, Study(study).run().has_phenotypes) == ("all", True)
        swept = thread.submit(quiet_sweep, study, endless, scheduler=address)
        with cluster.connected(address) as client:
            wait_for(lambda: any(client.processing().values()))
        scheduler.kill()
        with pytest.raises(PhylolexError, match="scheduler was lost"):
            swept.result(100)


def test_options_are_checked_before_the_study_is_made(study):
    for options, message in [
        ({"workers": 0}, "workers is 0"),
        ({"workers": 2, "scheduler": "127.0.0.1:1"}, "does not go with --scheduler"),
        ({"scheduler": "nonsense://127.0.0.1"}, "cannot reach a Dask scheduler"),
        ({"replicates": 0}, "replicates is 0"),
        ({"cases": "."}, "cases applies to none"),
        ({"checkpoint_every": 0}, "checkpoint-every is 0"),
    ]:
        with pytest.raises(PhylolexError, match=message):
            sweep(study, BRIEF, **options)
    assert not study.exists()


def test_a_streamed_sweep_puts_every_run_into_neo4j(study, graph):
    quiet_sweep(study, BRIEF, replicates=1)
    results = quiet_sweep(study, BRIEF, stream=True)
    assert len(results) == 6
    for run in Study(study).runs():
        assert_graph_equals(graph, run)


def test_the_nk_plan_ends_where_the_paper_says(study):
    quiet_sweep(study, EXAMPLES / "reachability-nk.toml", replicates=5)
    graph = assemble(study, nk=EXAMPLES / "reachability-nk.csv", progress=False)
    assert (graph.result["communities"], graph.result["edges"]) == (27, 57)
    ends = check_prediction(study, progress=False)
    fast = ends[(ends.condition == "mutation_rate=0.1") & (ends.runs > 0)]
    assert [list(map(int, members)) for members in fast.members] == [[1, 2, 4]]
