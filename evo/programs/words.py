"""Instructions as kernels hold them: one 64-bit word each.

From the lowest bit, a word has the operation's code (7 bits), the mark `REACHED`, the cells that
the arguments a, b and c name (8 bits each; a cell is its argument plus 8), and the tag.
"""

from collections.abc import Iterable, Sequence
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from phylolex.evo.errors import PhylolexError
from phylolex.evo.programs.cases import SUBMIT_INTEGER, SUBMIT_NUMBER
from phylolex.evo.programs.program import ARGUMENT_LIMIT, TAG_BITS, Instruction

type Code = NDArray[np.int64]

# Each operation, and the arguments that it uses.
SHARED_OPERATIONS = frozendict(
    **dict.fromkeys(("If", "While", "Countdown"), "a"),
    **dict.fromkeys(("Close", "Break", "Routine", "Call", "Return", "Nop"), ""),
    **dict.fromkeys(("FullWorkingToGlobal", "FullGlobalToWorking"), ""),
    **dict.fromkeys(("SetMem", "CopyMem", "SwapMem", "InputToWorking", "WorkingToOutput"), "ab"),
    **dict.fromkeys(("WorkingToGlobal", "GlobalToWorking"), "ab"),
    **dict.fromkeys(("Terminal", "Inc", "Dec", "Not"), "a"),
    **dict.fromkeys(("Add", "Sub", "Mult", "Div", "Mod", "TestEqu", "TestNEqu"), "abc"),
    **dict.fromkeys(("TestLess", "TestLessEqu", "TestGreater", "TestGreaterEqu"), "abc"),
)
IF, WHILE, COUNTDOWN, CLOSE, BREAK, ROUTINE, CALL, RETURN, NOP = range(9)
FULL_TO_GLOBAL, FULL_TO_WORKING, SET, COPY, SWAP, FROM_INPUT, TO_OUTPUT = range(9, 16)
TO_GLOBAL, FROM_GLOBAL, TERMINAL, INC, DEC, NOT, ADD, SUB, MULT, DIV, MOD = range(16, 27)
EQUAL, UNEQUAL, LESS, LESS_OR_EQUAL, GREATER, GREATER_OR_EQUAL = range(27, 33)
SUBMIT, ECHO, FIRST_LABEL = range(33, 36)

CELLS = 2 * ARGUMENT_LIMIT + 1
OPERATION, REACHED, ARGUMENT = 0x7F, 0x80, 0xFF
A, B, C, TAG = 8, 16, 24, 32  # where each field starts
LARGEST_TAG = 2**TAG_BITS - 1

_SHIFTS = frozendict(a=A, b=B, c=C)
USED_BITS = np.full(OPERATION + 1, OPERATION)
"""By code, the bits of a word that an operation's effect depends on, the tag aside."""
USED_BITS[:FIRST_LABEL] |= [
    sum(ARGUMENT << _SHIFTS[name] for name in used)
    for used in (*SHARED_OPERATIONS.values(), "a", "a")
]


class Language:
    """The 33 shared operations and a task's own."""

    def __init__(self, own_operations: Iterable[str]) -> None:
        self.codes = {name: code for code, name in enumerate(SHARED_OPERATIONS)}
        numeric = {SUBMIT_NUMBER: SUBMIT, SUBMIT_INTEGER: ECHO}
        for place, name in enumerate(own_operations):
            self.codes[name] = numeric.get(name, FIRST_LABEL + place)
        self.names = {code: name for name, code in self.codes.items()}

    def encode(self, instructions: Sequence[Instruction]) -> Code:
        return np.array(list(map(self._word, instructions)), np.uint64).view(np.int64)

    def _word(self, instruction: Instruction) -> int:
        name, *arguments, tag = instruction
        if name not in self.codes:
            raise PhylolexError(f"{name!r} is not an operation of this problem")
        if not (_is_within(tag, 0, LARGEST_TAG) and all(map(_is_argument, arguments))):
            raise PhylolexError(f"{instruction!r} needs arguments in -8..8 and a 32-bit tag")
        a, b, c = (int(argument) + ARGUMENT_LIMIT for argument in arguments)
        return self.codes[name] | a << A | b << B | c << C | int(tag) << TAG

    def decode(self, code: Code) -> tuple[Instruction, ...]:
        rows = zip(*(column.tolist() for column in fields(code).values()), strict=True)
        return tuple(Instruction(self.names[operation], *rest) for operation, *rest in rows)


def _is_within(value: object, low: int, high: int) -> bool:
    return isinstance(value, int | Integral) and low <= int(value) <= high


def _is_argument(value: object) -> bool:
    return _is_within(value, -ARGUMENT_LIMIT, ARGUMENT_LIMIT)


def fields(code: Code) -> dict[str, Code]:
    """The words' operation codes, arguments and tags."""
    arguments = {name: (code >> at & ARGUMENT) - ARGUMENT_LIMIT for name, at in _SHIFTS.items()}
    return {"operation": code & OPERATION} | arguments | {"tag": code >> TAG & LARGEST_TAG}
