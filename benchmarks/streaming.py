"""What streaming costs the engine, and what a reader sees meanwhile."""

import itertools
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import neo4j

from benchmarks.harness import LONG_RUN, PHYLOLEX, phylolex, print_table, private_server

REPEATS = 3
RUNS = {
    "the 50,000-generation run": LONG_RUN,
    "a tree that outgrows the server": ("--problem", "contradictory-objectives", "--seed", "1"),
}
_PROGRESS = "MATCH (r:Run) RETURN r.generation, r.revision"
_ORPHANS = """
MATCH (t:Taxon) WHERE t.depth > 0 AND NOT (:Taxon)-[:PARENT_OF]->(t) RETURN count(t)"""


def _engine_times(study: Path, *options: str) -> tuple[float, float]:
    """The engine's CPU time, and the time on the clock until the study has the finished run."""
    start = time.time()
    run = phylolex("run", study, *options)
    if "Neo4j is not" in run.stderr or "not yet in Neo4j" in run.stderr:
        raise SystemExit(run.stderr)
    [manifest] = study.glob("runs/*/manifest.json")
    return run.json["engine_seconds"], manifest.stat().st_mtime - start


def overhead(scratch: Path) -> None:
    rows, study = [], scratch / "study"
    for name, options in RUNS.items():
        plain, streamed = [], []
        for _ in range(REPEATS):
            plain.append(_engine_times(study, *options))
            shutil.rmtree(study)
            with private_server(study):
                streamed.append(_engine_times(study, *options, "--stream"))
            shutil.rmtree(study)
        for column, measure in enumerate(("CPU", "clock")):
            a, b = (
                statistics.median(pair[column] for pair in pairs) for pairs in (plain, streamed)
            )
            rows.append([name, measure, f"{a:.1f}", f"{b:.1f}", f"{b / a - 1:+.0%}"])
    print_table("Streaming", ["run", "time", "plain, s", "streamed, s", "change"], rows)


def _search_for_orphans(driver: neo4j.Driver, run: subprocess.Popen[bytes]) -> list[int]:
    found = []
    while run.poll() is None:
        found.append(driver.execute_query(_ORPHANS)[0][0][0])
        time.sleep(0.1)
    return found


def as_a_reader_sees_it(scratch: Path) -> None:
    study = scratch / "watched"
    first_seen: dict[int, float] = {}
    generations = set()
    with private_server(study) as status:
        login = status["username"], Path(status["password_file"]).read_text()
        command = [PHYLOLEX, "run", study, *LONG_RUN, "--generations", "200000", "--stream"]
        with (
            neo4j.GraphDatabase.driver(
                status["uri"], auth=login, notifications_min_severity="OFF"
            ) as driver,
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run,
            ThreadPoolExecutor(1) as pool,
        ):
            # In a thread, so that a slow search does not look like a pause in the stream.
            searches = pool.submit(_search_for_orphans, driver, run)
            while run.poll() is None:
                for generation, revision in driver.execute_query(_PROGRESS)[0]:
                    generations.add(generation)
                    first_seen.setdefault(revision, time.monotonic())
                time.sleep(0.1)
            found = searches.result()
    gap = max(later - earlier for earlier, later in itertools.pairwise(first_seen.values()))
    print_table(
        "A reader during a stream",
        ["rises of Run.generation", "longest time unfed, s", "searches for orphans", "found"],
        [[len(generations) - 1, f"{gap:.1f}", len(found), sum(found)]],
    )
