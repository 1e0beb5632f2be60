"""A program as plain Python values, and its text."""

import difflib
from typing import NamedTuple

ARGUMENT_LIMIT = 8
"""Arguments run from minus this to this."""
TAG_BITS = 32
MAX_LENGTH = 10_000


class Instruction(NamedTuple):
    operation: str
    a: int = 0
    b: int = 0
    c: int = 0
    tag: int = 0

    def __str__(self) -> str:
        return f"({self.tag:0{TAG_BITS}b}) {self.operation} [{self.a}, {self.b}, {self.c}]"


class Program(NamedTuple):
    """`str` gives it in the .sgp format. The module's `tag` has no effect, as it has no rival."""

    instructions: tuple[Instruction, ...]
    id: int | str = 0
    tag: int = 0

    def __str__(self) -> str:
        lines = [f"!{self.id}", f"({self.tag:0{TAG_BITS}b}) Fn-0"]
        return "\n\t".join(["\n".join(lines), *map(str, self.instructions)]) + "\n"

    def diff(self, later: Program) -> str:
        """What changes from this program to the other, as a unified diff. Empty if nothing does."""
        old, new = ([f"{line}\n" for line in program.instructions] for program in (self, later))
        return "".join(difflib.unified_diff(old, new, f"!{self.id}", f"!{later.id}", n=2))
