"""What a program is asked to do: its cases, and the operations with which it answers them."""

import hashlib
import json
from typing import NamedTuple

from phylolex.evo.arrays import Floats

MAX_INPUTS = 9
"""Inputs start in the cells 0 to 8, as no argument names a higher one."""
MAX_LABELS = 32

SUBMIT_NUMBER = "SubmitOutput"
SUBMIT_INTEGER = "SubmitEcho"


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
