"""How long the commands keep a user waiting."""

import itertools
import os
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import (
    LONG_RUN,
    PHYLOLEX,
    Timed,
    phylolex,
    print_table,
    private_server,
    timed,
)
from phylolex.evo import write_programs
from phylolex.graphstore import Study, server

REPEATS = 5
EVERY_KERNEL = ("--sampling", "cohort", "--estimator", "relative", "--generations", "40")
_TINY = ("--population", "20", "--generations", "10")
_COUNT = "MATCH (t:Taxon) RETURN count(t)"


def _row(name: str, command: Callable[[], Timed], repeats: int = REPEATS) -> list[str]:
    seconds = [command().seconds for _ in range(repeats)]
    return [name, f"{statistics.median(seconds):.2f}", f"{max(seconds):.2f}"]


def _rows(scratch: Path) -> Iterator[list[str]]:
    yield _row("`--help`", lambda: timed(PHYLOLEX, "--help"))
    yield _row("`run --help`", lambda: timed(PHYLOLEX, "run", "--help"))
    yield _row("a tiny `run`", lambda: phylolex("run", scratch / "tiny", *_TINY))
    cold = os.environ | {"PHYLOLEX_CACHE": str(scratch / "empty-cache")}
    yield _row(
        "the first `run`, which compiles",
        lambda: phylolex("run", scratch / "first", *EVERY_KERNEL, env=cold),
        repeats=1,
    )
    study = scratch / "study"
    short = phylolex("run", study, "--generations", "1000", "--seed", "1").json["run"]
    long = phylolex("run", study, *LONG_RUN).json["run"]
    yield _row("`stats`", lambda: phylolex("stats", study))

    def after_a_stop() -> Timed:
        server.stop(study)
        return phylolex("query", study, _COUNT)

    with private_server(study):
        yield _row("the first `query`, which loads", lambda: phylolex("query", study, _COUNT), 1)
        yield _row("`query`, a count", lambda: phylolex("query", study, _COUNT))
        for run in (short, long):
            taxa = Study(study).run(run).taxa()
            a, depth = taxa.id.iloc[-1], f"{taxa.depth.max():,} deep"
            for name, *options in (["lineage"], ["mrca", "--param", f"a={a}"]):
                words = ["query", study, name, "--run", run, *options]
                yield _row(f"`query {name}`, {depth}", lambda words=words: phylolex(*words))
        yield _row("`query`, when the server must start again", after_a_stop)

    def demo() -> Timed:
        try:
            return phylolex("demo", scratch / "demo")
        finally:
            server.stop(scratch / "demo")

    yield _row("`demo`", demo, repeats=1)


def _program_rows(scratch: Path) -> Iterator[list[str]]:
    median = ("--problem", "median")
    yield _row(
        "a tiny `run` of programs", lambda: phylolex("run", scratch / "tiny", *median, *_TINY)
    )
    cold = os.environ | {"PHYLOLEX_CACHE": str(scratch / "another-empty-cache")}
    first = ("run", scratch / "first", *median, *EVERY_KERNEL)
    yield _row("the first one, which compiles", lambda: phylolex(*first, env=cold), repeats=1)
    study, file = scratch / "programs", scratch / "programs.sgp"
    phylolex("run", study, *median, *EVERY_KERNEL[:-1], 1000, "--seed", 1)
    run = Study(study).run()
    write_programs(file, map(run.program, run.taxa().id[-500:]))
    yield _row("`evaluate`, 500 programs", lambda: phylolex("evaluate", file, *median))
    ancestor = ("program", study, "--taxon", run.taxa().id.iloc[-1])
    yield _row("`program`", lambda: phylolex(*ancestor))
    yield _row("`program --simplify`", lambda: phylolex(*ancestor, "--simplify"))
    with private_server(study):
        phylolex("query", study, _COUNT)
        yield _row("`query case-changes`", lambda: phylolex("query", study, "case-changes"))


def commands(scratch: Path) -> None:
    rows = itertools.chain(_rows(scratch), _program_rows(scratch))
    print_table("Commands", ["command", "median, s", "slowest, s"], rows)
