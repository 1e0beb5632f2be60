"""Scoring a user's own programs."""

import os
from collections.abc import Iterable
from typing import Any

from phylolex.evo.errors import PhylolexError
from phylolex.evo.programs.program import Program
from phylolex.evo.programs.scoring import Scorer, scorer_for
from phylolex.evo.programs.sgp_file import read_programs
from phylolex.evo.settings import TASK_SETTINGS, Settings, is_synthesis

type Programs = str | os.PathLike[str] | Program | Iterable[Program]


def evaluate(programs: Programs, *, outputs: bool = False, **task: Any) -> list[dict[str, Any]]:
    """Score programs, or those of an .sgp file, on the training cases.

    `task` has the settings that a run would have: `problem`, `train`, `test`, `cases`,
    `case_seed`, `max_steps` and `tolerance`. With `outputs`, each row has the submissions too.
    """
    scorer, rows = task_scorer(task)[0], []
    for program in _listed(programs, scorer):
        passes, solves = scorer.score(program)
        row = {"id": program.id, "score": int(passes.sum()), "solves": solves}
        row["passes"] = (passes + ord("0")).tobytes().decode()
        rows.append(row | {"outputs": scorer.outputs(program)} if outputs else row)
    return rows


def simplify(programs: Programs, **task: Any) -> list[Program]:
    """Each program less what none of its passes needs. `task` is as for `evaluate`."""
    scorer = task_scorer(task)[0]
    return list(map(scorer.simplified, _listed(programs, scorer)))


def task_scorer(task: dict[str, Any], also: Iterable[str] = ()) -> tuple[Scorer, dict[str, Any]]:
    """The scorer and the settings to record, of a task that may have these settings `also`."""
    known = dict.fromkeys((*TASK_SETTINGS, *also))
    if unknown := sorted(task.keys() - known):
        raise PhylolexError(f"{unknown[0]} is not one of {', '.join(known)}")
    settings = Settings(**task)
    if not is_synthesis(settings.chosen_problem):
        raise PhylolexError("name the programs' problem with --problem, or a table with --train")
    return scorer_for(settings.with_defaults())


def _listed(programs: Programs, scorer: Scorer) -> Iterable[Program]:
    if isinstance(programs, str | os.PathLike):
        return read_programs(programs, scorer.language.codes)
    return [programs] if isinstance(programs, Program) else programs
