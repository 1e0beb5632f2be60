"""Importing and exporting a million taxa, beside phylotrackpy's loader."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import phylolex, print_table, timed
from phylolex.graphstore import export, import_files

TAXA, REACH = 1_000_000, 30
ENDINGS = ("csv", "csv.gz", "json", "nwk", "graphml", "parquet")
# By default it climbs to the root from every taxon, which takes minutes on a tree this deep.
_PEER_LOAD = """
import sys
from phylotrackpy.systematics import Systematics
Systematics(str).load_from_file(sys.argv[1], "id", adjust_total_offspring=False)"""


def write_snapshot(file: Path, taxa: int = TAXA) -> None:
    """With Empirical's columns, in shuffled order. Each parent is one of the last few taxa."""
    rng, ids = np.random.default_rng(1), np.arange(taxa)
    parents = (ids - rng.integers(1, REACH, taxa)).clip(min=0)
    depth = [0] * taxa
    for taxon, parent in enumerate(parents[1:].tolist(), 1):
        depth[taxon] = depth[parent] + 1
    children = np.bincount(parents[1:], minlength=taxa)
    is_living = (children == 0) & (rng.random(taxa) < 0.1)
    columns = {
        "id": ids,
        "ancestor_list": ["[NONE]", *(f"[{parent}]" for parent in parents[1:])],
        "origin_time": ids // 10,
        "destruction_time": np.where(is_living, "inf", (ids // 10 + REACH).astype(str)),
        "num_orgs": is_living.astype(int),
        "tot_orgs": children + 1,
        "num_offspring": children,
        "total_offspring": children,
        "depth": depth,
        "fitness": rng.random(taxa).round(6),
    }
    pd.DataFrame(columns).sample(frac=1, random_state=1).to_csv(file, index=False)


def _row(step: str, file: Path, call: Callable[[], object], *words: object) -> list[str]:
    start = time.perf_counter()
    call()
    seconds, command = time.perf_counter() - start, phylolex(*words)
    figures = (f"{seconds:.2f}", f"{command.seconds:.2f}", f"{command.cpu_seconds:.2f}")
    return [step, f"{file.stat().st_size / 1e6:.0f}", *figures]


def _importing(step: str, file: Path) -> list[str]:
    """Each import has a study of its own, or the second would have nothing to write."""
    first, second = (file.with_name(f"{file.name}-{way}") for way in ("python", "command"))
    return _row(step, file, lambda: import_files(first, file), "import", second, file)


def million_taxa(scratch: Path, peer: Path | None) -> None:
    small, snapshot, study = scratch / "small.csv", scratch / "snapshot.csv", scratch / "exchange"
    write_snapshot(small, 1000)
    write_snapshot(snapshot)
    [warm_up] = import_files(scratch / "warm-up", small)
    export(warm_up, scratch / "small.nwk")
    import_files(scratch / "warm-up", scratch / "small.nwk")
    rows = [_importing("import a shuffled snapshot", snapshot)]
    if peer:
        load = timed(peer, "-c", _PEER_LOAD, snapshot)
        figures = (f"{load.seconds:.2f}", f"{load.cpu_seconds:.2f}")
        rows.append(["phylotrackpy loads it", rows[0][1], "", *figures])
    [run] = import_files(study, snapshot)
    files = {ending: scratch / f"exported.{ending}" for ending in ENDINGS}
    rows += (
        _row(f"export .{ending}", file, partial(export, run, file), "export", study, file)
        for ending, file in files.items()
    )
    rows += (_importing(f"import that .{ending}", files[ending]) for ending in ("nwk", "parquet"))
    print_table(
        f"Import and export of {TAXA:,} taxa, {run.result['max_depth']:,} deep",
        ["step", "file, MB", "in Python, s", "as a command, s", "its CPU, s"],
        rows,
    )
