"""Each run's outcome and the shape of its recorded tree."""

from typing import Any

import numpy as np
import pandas as pd

from phylolex.graphstore.record import SupersededError
from phylolex.graphstore.study import Run, Study, StudyPath

_SETTINGS = ("problem", "sampling", "rate", "estimator", "seed", "history")
_RESULTS = ("generations", "best_score", "coverage", "solved")
_COUNTS = ("taxa", "living_taxa", "roots", "leaves", "max_depth")


def stats(study: StudyPath, run: str | None = None) -> pd.DataFrame:
    """One row for each run of the study, or for the run whose id starts with `run`.

    The counts are of the recorded tree, and are missing for a run that recorded none.
    """
    source = Study(study)
    rows = [_describe(chosen) for chosen in ([source.run(run)] if run else source.runs())]
    frame = pd.DataFrame(rows, columns=["run", *_SETTINGS, "finished", *_RESULTS, *_COUNTS])
    return frame.astype(dict.fromkeys(("coverage", *_COUNTS), "Int64"))


def _describe(run: Run) -> dict[str, Any]:
    try:
        shape = {} if run.history == "none" else _shape(run)
    except SupersededError:
        return _describe(Run(run.folder))
    settings = {name: run.manifest["settings"][name] for name in _SETTINGS}
    results = {name: run.result[name] for name in _RESULTS}
    return {"run": run.id, "finished": run.finished} | settings | results | shape


def _shape(run: Run) -> dict[str, int]:
    taxa, edges = run.table("taxa", ["id", "depth", "destruction_time"]), run.table("edges")
    ids = taxa["id"].to_numpy()
    return {
        "taxa": len(ids),
        "living_taxa": taxa["destruction_time"].null_count,
        "roots": int(np.isin(ids, edges["child"].to_numpy(), invert=True).sum()),
        "leaves": int(np.isin(ids, edges["parent"].to_numpy(), invert=True).sum()),
        "max_depth": int(taxa["depth"].to_numpy().max()),
    }
