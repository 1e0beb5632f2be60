"""What checkpoints cost a run."""

import statistics
import time
from pathlib import Path
from typing import Any

from benchmarks.harness import print_table
from phylolex.evo import Settings
from phylolex.evo.blueprint import Blueprint
from phylolex.graphstore import Run
from phylolex.graphstore.checkpoint import CHECKPOINT, read_checkpoint
from phylolex.graphstore.pending import CHECKPOINT_SECONDS
from phylolex.graphstore.recorder import Recorder
from phylolex.graphstore.saving import Saver

REPEATS = 3
_ESTIMATED = frozendict(sampling="down-sample", estimator="ancestor", seed=1)
RUNS: dict[str, dict[str, Any]] = {
    "the 50,000-generation run": {"generations": 50_000},
    "a million taxa": {
        "problem": "contradictory-objectives",
        "sampling": "full",
        "generations": 54_000,
    },
    "grade at 1%": {"problem": "grade", "rate": 0.01, "generations": 10_000},
    "`--history all`": {"history": "all", "generations": 10_000},
}
_GENERATIONS_APART = 300


def _costs(folder: Path, settings: dict[str, Any]) -> list[object]:
    """At the run's end, where they are dearest, and on the clock, so that the disk counts."""
    blueprint = Blueprint(Settings(**_ESTIMATED | settings).with_defaults())
    saver, checkpoints, saves = Saver(Run, folder / blueprint.id), [], []
    with saver.held():
        recorder = Recorder(saver, blueprint)
        recorder.begin()
        for remaining in reversed(range(REPEATS)):
            stop = blueprint.last_generation - remaining * _GENERATIONS_APART
            while recorder.evolution.generation < stop and not recorder.evolution.finished:
                recorder.step()
            for act, times in ((recorder.checkpoint, checkpoints), (recorder.save, saves)):
                start = time.perf_counter()
                act()
                times.append(time.perf_counter() - start)
    start = time.perf_counter()
    read_checkpoint(saver.folder, blueprint)
    reading = time.perf_counter() - start
    checkpoint, save = statistics.median(checkpoints), statistics.median(saves)
    return [
        f"{Run(saver.folder).result['taxa']:,}",
        f"{(saver.folder / CHECKPOINT).stat().st_size / 1e6:.1f}",
        *(f"{seconds:.2f}" for seconds in (checkpoint, save, reading)),
        f"{(checkpoint + save) / CHECKPOINT_SECONDS:.1%}",
    ]


def overhead(scratch: Path) -> None:
    print_table(
        "Checkpoints",
        [
            "run",
            "taxa",
            "checkpoint, MB",
            "writing it, s",
            "saving the record, s",
            "reading it, s",
            "writing and saving, of 60 s",
        ],
        (
            [name, *_costs(scratch / str(place), settings)]
            for place, (name, settings) in enumerate(RUNS.items())
        ),
    )
