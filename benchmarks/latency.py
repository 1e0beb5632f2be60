"""How long the commands keep a user waiting."""

import itertools
import os
import shutil
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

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


def _reachability_rows(scratch: Path) -> Iterator[list[str]]:
    study = scratch / "reachability"
    phylolex("run", study, "--problem", "median", "--generations", 100, "--seed", 1)

    def anew(folder: str, *words: object, **options: Any) -> Timed:
        shutil.rmtree(study / folder, ignore_errors=True)
        return timed(PHYLOLEX, words[0], study, *words[1:], **options)

    landscape = ("networks", "landscape", "--mutants", 1000)
    assemble = ("assemblies", "assemble", "--measure-budget", 0)
    cold = os.environ | {"PHYLOLEX_CACHE": str(scratch / "a-third-empty-cache")}
    for words in (landscape, assemble):
        yield _row(f"the first `{words[1]}`, which compiles", partial(anew, *words, env=cold), 1)
        anew(*words)
        yield _row(f"`{' '.join(map(str, words[1:]))}`", partial(anew, *words))
    for name, file in (("draw", "graph.png"), ("export", "graph.graphml")):
        yield _row(f"`{name}`", partial(timed, PHYLOLEX, name, study, scratch / file))
    graph = Study(study).assembly()
    size = "{communities:,} communities and {edges:,} edges".format_map(graph.result)
    start = f"phenotype={graph.result['start'][0]}"
    with private_server(study):
        yield _row(f"`query sinks`, loading {size}", partial(phylolex, "query", study, "sinks"), 1)
        for words in (
            *([name] for name in ("sinks", "solution-reachable", "reachable", "dead-ends")),
            ["likeliest-path", "--param", "community=5000"],
            *([name, "--param", start] for name in ("mutational-neighbours", "phenotype-taxa")),
        ):
            phylolex("query", study, *words)
            yield _row(f"`query {words[0]}`", partial(phylolex, "query", study, *words))


def commands(scratch: Path) -> None:
    rows = itertools.chain(_rows(scratch), _program_rows(scratch), _reachability_rows(scratch))
    print_table("Commands", ["command", "median, s", "slowest, s"], rows)
