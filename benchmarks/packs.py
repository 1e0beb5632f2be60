"""Packing a million-taxon run, and importing the pack."""

import statistics
from pathlib import Path

from benchmarks.exchange import TAXA, write_snapshot
from benchmarks.harness import Timed, phylolex, print_table

_REPEATS = 3
_RUNS = frozendict(
    diagnostic="--generations 4000",
    program="--problem median --sampling down-sample --rate 0.01 --generations 2250 "
    "--mutation-rate 0.004",
)


def _row(step: str, taxa: int, file: Path, timings: list[Timed]) -> list[str]:
    seconds = statistics.median(timing.seconds for timing in timings)
    cpu = statistics.median(timing.cpu_seconds for timing in timings)
    size = file.stat().st_size / 1e6
    return [step, f"{taxa:,}", f"{size:.0f}", f"{seconds:.2f}", f"{cpu:.2f}"]


def _rows(name: str, study: Path, taxa: int) -> list[list[str]]:
    file = study.with_suffix(".pack")
    packing = [phylolex("pack", study, file) for _ in range(_REPEATS)]
    importing = [phylolex("import", f"{study}-{repeat}", file) for repeat in range(_REPEATS)]
    again = [phylolex("import", f"{study}-{repeat}", file) for repeat in range(_REPEATS)]
    steps = {f"pack {name}": packing, "import that pack": importing, "import it again": again}
    return [_row(step, taxa, file, timings) for step, timings in steps.items()]


def million_taxa(scratch: Path) -> None:
    rows = []
    for name, options in _RUNS.items():
        study = scratch / f"packed-{name}"
        made = phylolex("run", study, *options.split(), "--history", "all", "--seed", 1)
        rows += _rows(f"a {name} run with all its history", study, made.json["taxa"])
    imported, snapshot = scratch / "packed-tree", scratch / "packed-tree.csv"
    write_snapshot(snapshot)
    phylolex("import", imported, snapshot)
    print_table(
        "Packs, as whole commands",
        ["step", "taxa", "pack, MB", "s", "CPU, s"],
        rows + _rows("an imported tree", imported, TAXA),
    )
