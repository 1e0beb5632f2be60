"""Packing a million-taxon run, and importing the pack."""

import statistics
from pathlib import Path

from benchmarks.exchange import TAXA, write_snapshot
from benchmarks.harness import Timed, phylolex, print_table

_REPEATS = 3
_OURS = ("--population", 500, "--generations", 4000, "--history", "all", "--seed", 1)


def _row(step: str, taxa: int, file: Path, timings: list[Timed]) -> list[str]:
    seconds = statistics.median(timing.seconds for timing in timings)
    cpu = statistics.median(timing.cpu_seconds for timing in timings)
    memory = max(timing.peak_megabytes for timing in timings)
    size = file.stat().st_size / 1e6
    return [step, f"{taxa:,}", f"{size:.0f}", f"{seconds:.2f}", f"{cpu:.2f}", f"{memory:.0f}"]


def _rows(name: str, study: Path, taxa: int) -> list[list[str]]:
    file = study.with_suffix(".pack")
    packing = [phylolex("pack", study, file) for _ in range(_REPEATS)]
    importing = [phylolex("import", f"{study}-{repeat}", file) for repeat in range(_REPEATS)]
    again = [phylolex("import", f"{study}-{repeat}", file) for repeat in range(_REPEATS)]
    steps = {f"pack {name}": packing, "import that pack": importing, "import it again": again}
    return [_row(step, taxa, file, timings) for step, timings in steps.items()]


def million_taxa(scratch: Path) -> None:
    ours, imported, snapshot = (scratch / f"packed-{end}" for end in ("run", "tree", "tree.csv"))
    rows = _rows("a run with all its history", ours, phylolex("run", ours, *_OURS).json["taxa"])
    write_snapshot(snapshot)
    phylolex("import", imported, snapshot)
    print_table(
        "Packs, as whole commands",
        ["step", "taxa", "pack, MB", "s", "CPU, s", "memory, MB"],
        rows + _rows("an imported tree", imported, TAXA),
    )
