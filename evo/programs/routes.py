"""Which instructions of a program each training case runs, so that its mutants cost less.

A mutant need only run the cases that come to one of its edits. And most of its cases go where
they went in its parent, so those of one route are put side by side, to share pages and blocks.
"""

from typing import NamedTuple

import numpy as np

from phylolex.evo.arrays import Records
from phylolex.evo.bits import packed
from phylolex.evo.jit import inline, kernel
from phylolex.evo.lanes import lane_matrix
from phylolex.evo.programs.edits import DELETE, INSERT, NEW_ARGUMENT
from phylolex.evo.programs.jumps import resolve_jumps, shapes_blocks
from phylolex.evo.programs.machine import PAGE, Machine, run
from phylolex.evo.programs.memory import FIRST_PAGE
from phylolex.evo.programs.trials import Trials
from phylolex.evo.programs.words import OPERATION, REACHED, USED_BITS, Code


class Routes(NamedTuple):
    """The lanes here are those of `machine`, which holds the cases in the order of their routes."""

    machine: Machine
    cases: Code  # by lane, the training case
    lanes: Code  # by page, those that hold a case
    passed: Code  # by page, those that the program passes
    visitors: Code  # [position, page]: those that run the instruction


class Router:
    """The routes of one program after another. Each takes over the machine of the one before."""

    def __init__(self, trials: Trials) -> None:
        self._machine, values = trials.machine, lane_matrix(*trials.machine.values.shape)
        values[:] = trials.machine.values
        self._spare = trials.machine._replace(values=values)
        self._lanes = trials.lanes[: trials.training_pages]
        self._cases = int(np.bitwise_count(self._lanes.view(np.uint64)).sum())

    def routes(self, code: Code, slot: int, length: int) -> tuple[Routes, Code]:
        """Also gives the program's passes, as pages in the cases' own order."""
        passes, visits = _trace(self._machine, code, slot, length, self._cases)
        order = np.lexsort(np.packbits(visits, axis=0)[::-1])
        rows = np.arange(self._machine.page_rows)[:, None] + FIRST_PAGE
        (page, lane), (to_page, to_lane) = divmod(order, PAGE), divmod(np.arange(len(order)), PAGE)
        moved = self._machine.values[rows + page * len(rows), lane]
        self._spare.values[rows + to_page * len(rows), to_lane] = moved
        passed, visitors = packed(passes[:, order])[0], packed(visits[:, order])
        return Routes(self._spare, order, self._lanes, passed, visitors), packed(passes)[0]


@kernel
def _trace(
    machine: Machine, code: Code, slot: int, length: int, cases: int
) -> tuple[np.ndarray, np.ndarray]:
    passes, visits = np.zeros((1, cases), np.bool_), np.zeros((length, cases), np.bool_)
    resolve_jumps(code, slot, length, machine.jumps)
    for case in range(cases):
        passes[0, case] = run(machine, code[slot, :length], case // PAGE, 1 << case % PAGE) != 0
        for at in range(length):
            visits[at, case] = code[slot, at] & REACHED != 0
            code[slot, at] &= ~REACHED
    return passes, visits


@inline
def affected_lanes(
    routes: Routes, code: Code, slot: int, log: Records, first: int, end: int, lanes: Code
) -> bool:
    """Fill in where these edits may change the result of the program in a slot. Gives if any do."""
    for page in range(len(lanes)):
        lanes[page] = 0
    for place in range(first, end):
        edit = log[place]
        kind, new = edit["kind"], edit["new"]
        if kind == NEW_ARGUMENT and not (edit["old"] ^ new) & USED_BITS[new & OPERATION]:
            continue
        start = _before_edits(edit["position"], log, first, place)
        last = _before_edits(edit["position"] + edit["length"] - 1, log, first, place)
        moves_jumps = kind != NEW_ARGUMENT and shapes_blocks(new)
        for at in range(start, last + 1):
            moves_jumps |= kind not in (NEW_ARGUMENT, INSERT) and shapes_blocks(code[slot, at])
            for page in range(len(lanes)):
                lanes[page] |= routes.visitors[at, page]
        for page in range(len(lanes) if moves_jumps else 0):
            lanes[page] = routes.lanes[page]
    found = 0
    for page in range(len(lanes)):
        found |= lanes[page]
    return found != 0


@inline
def _before_edits(position: int, log: Records, first: int, end: int) -> int:
    """Where an instruction was before these edits, or for a new one, the next old one.

    None of them is a slip, which always comes last.
    """
    position = int(position)
    for place in range(end - 1, first - 1, -1):
        edit = log[place]
        position += edit["kind"] == DELETE and position >= edit["position"]
        position -= edit["kind"] == INSERT and position > edit["position"]
    return position
