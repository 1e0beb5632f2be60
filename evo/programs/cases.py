"""What a program is asked to do: its cases, and the operations with which it answers them."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from phylolex.evo.arrays import Floats

MAX_INPUTS = 9
"""Inputs start in the cells 0 to 8, as no argument names a higher one."""
MAX_LABELS = 32

SUBMIT_NUMBER = "SubmitOutput"
SUBMIT_INTEGER = "SubmitEcho"
_SETS = ("training", "testing")


class Cases(NamedTuple):
    inputs: Floats  # [case, input]
    outputs: tuple[float | str, ...]  # a number, or one of the task's labels

    def digest(self) -> str:
        """A hash of the cases, however their file was written."""
        return hashlib.sha256(json.dumps([self.inputs.tolist(), self.outputs]).encode()).hexdigest()


class Task(NamedTuple):
    name: str
    training: Cases
    testing: Cases
    submissions: frozendict[str, str | None]
    """The task's own operations, each with the label that it submits, or None for a number."""

    def digests(self) -> dict[str, str]:
        return {"train_sha256": self.training.digest(), "test_sha256": self.testing.digest()}

    def columns(self) -> dict[str, Any]:
        """Both sets as one table. A row has either an `output` or a `label`."""
        sizes = len(self.training.outputs), len(self.testing.outputs)
        inputs = np.concatenate((self.training.inputs, self.testing.inputs))
        outputs = self.training.outputs + self.testing.outputs
        return (
            {"set": np.repeat(_SETS, sizes).tolist(), "case": np.r_[: sizes[0], : sizes[1]]}
            | {f"input{place}": column for place, column in enumerate(inputs.T.copy(), 1)}
            | {"output": [None if isinstance(output, str) else output for output in outputs]}
            | {"label": [output if isinstance(output, str) else None for output in outputs]}
        )

    @classmethod
    def recorded(cls, settings: dict[str, Any], columns: Mapping[str, list[Any]]) -> Task:
        """A run's task, from its recorded settings and the table that `columns` made."""
        inputs = np.array([columns[name] for name in columns if name.startswith("input")]).T
        pairs = zip(columns["label"], columns["output"], strict=True)
        outputs, split = tuple(label or out for label, out in pairs), columns["set"].count(_SETS[0])
        sets = (Cases(inputs[part], outputs[part]) for part in (np.s_[:split], np.s_[split:]))
        labels = (label or None for label in settings["labels"])
        submissions = frozendict(zip(settings["operations"], labels, strict=True))
        return cls(settings["problem"], next(sets), next(sets), submissions)
