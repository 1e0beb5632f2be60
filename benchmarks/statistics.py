"""Importing a million taxa and giving all their statistics, beside phylotrackpy."""

import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import phylolex, print_table
from phylolex.analysis import stats
from phylolex.graphstore import import_files

TAXA = 1_000_000
PEER_GIGABYTES, PEER_SECONDS = 4, 60
# Its counts of descendants are left out, as they alone take minutes on a deep tree.
_PEER = f"""
import resource, sys, time
resource.setrlimit(resource.RLIMIT_AS, ({PEER_GIGABYTES} << 30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, ({PEER_SECONDS},) * 2)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
from phylotrackpy.systematics import Systematics
tree = Systematics(lambda organism: organism)
for step in (
    lambda: tree.load_from_file(sys.argv[1], "id", True, False),
    lambda: tree.get_mean_pairwise_distance(False),
):
    start = time.perf_counter()
    step()
    print(f"{{time.perf_counter() - start:.1f}}", flush=True)
"""


def _write_snapshot(path: Path, size: int, reach: int) -> None:
    """Each parent is among the `reach` taxa before its child. The leaves live."""
    rng, ids = np.random.default_rng(1), np.arange(size)
    parents = ids - 1 - (rng.random(size) * np.minimum(ids, reach)).astype(int)
    offspring, depth = np.bincount(parents[1:], minlength=size), [0]
    for parent in parents[1:].tolist():
        depth.append(depth[parent] + 1)
    columns = {
        "id": ids,
        "ancestor_list": ["[NONE]", *(f"[{parent}]" for parent in parents[1:].tolist())],
        "origin_time": ids // 4,
        "destruction_time": np.where(offspring > 0, (ids // 4 + reach).astype(str), "inf"),
        "num_orgs": (offspring == 0).astype(int),
        "tot_orgs": offspring + 1,
        "num_offspring": offspring,
        "depth": depth,
        "fitness": rng.random(size).round(6),
    }
    pd.DataFrame(columns).iloc[rng.permutation(size)].to_csv(path, index=False)


def _peer_seconds(peer: Path | None, file: Path) -> list[str]:
    if peer is None:
        return ["-", "-"]
    done = subprocess.run([peer, "-c", _PEER, file], capture_output=True, text=True)
    end = "out of memory" if "MemoryError" in done.stderr else f"failed ({done.returncode})"
    if done.returncode in (-9, -24):  # the signals of the CPU limit
        end = f"over {PEER_SECONDS}"
    return [*done.stdout.split(), end, "-"][:2]


def _row(scratch: Path, peer: Path | None, size: int, reach: int) -> list[str]:
    file, study = scratch / "snapshot.csv", scratch / "study"
    _write_snapshot(file, size, reach)
    commands = phylolex("import", study, file), phylolex("stats", study)
    shutil.rmtree(study)
    start = time.perf_counter()
    import_files(study, file)
    middle = time.perf_counter()
    [found] = stats(study).to_dict("records")
    seconds = (
        *(command.seconds for command in commands),
        middle - start,
        time.perf_counter() - middle,
    )
    shutil.rmtree(study)
    if found["taxa"] != size or found["colless_like_index"] is None:
        raise SystemExit("the statistics are not of the whole tree")
    counts = (f"{found[name]:,}" for name in ("max_depth", "living_taxa"))
    return [*counts, *(f"{part:.2f}" for part in seconds), *_peer_seconds(peer, file)]


def million_taxa(scratch: Path, peer: Path | None) -> None:
    """`peer` is a Python that has phylotrackpy."""
    _row(scratch, None, 100, 10)  # compiles and loads the kernels
    print_table(
        "Statistics of a million taxa, in seconds",
        [
            *("tree", "depth", "living", "`import`", "`stats`", "`import_files()`", "`stats()`"),
            *("phylotrackpy: load", f"pairwise distance, in {PEER_GIGABYTES} GB"),
        ],
        (
            [shape, *_row(scratch, peer, TAXA, reach)]
            for shape, reach in (("deep", 15), ("bushy", TAXA))
        ),
    )
