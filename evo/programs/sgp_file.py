"""Reading and writing .sgp files."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
lazy import gzip

from phylolex.evo.errors import PhylolexError
from phylolex.evo.programs.program import ARGUMENT_LIMIT, MAX_LENGTH, TAG_BITS, Instruction, Program
from phylolex.evo.programs.words import SHARED_OPERATIONS
from phylolex.evo.table_file import text_lines

MAX_BYTES = 256 * 2**20
_TAG = rf"\(\s*([01]{{{TAG_BITS}}})\s*\)\s*"
_ARGUMENT = r"\s*([-+]?[0-9]{1,9})\s*"
_MODULE = re.compile(_TAG + r"fn\s*-\s*[0-9]+", re.IGNORECASE)
_INSTRUCTION = re.compile(_TAG + rf"(\w+)\s*\[{_ARGUMENT},{_ARGUMENT},{_ARGUMENT}\]")
_SHOWN = 80


def read_programs(
    path: str | os.PathLike[str], operations: Collection[str] | None = None
) -> list[Program]:
    """The programs of a file. They may use these operations, or by default any problem's."""
    with text_lines(Path(path), MAX_BYTES) as lines:
        return parse_programs(lines, operations)


def parse_programs(
    lines: Iterable[str], operations: Collection[str] | None = None
) -> list[Program]:
    reader = _Reader(operations)
    for number, line in enumerate(lines, 1):
        try:
            reader.take(line, number)
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    return reader.programs()


class _Reader:
    def __init__(self, operations: Collection[str] | None) -> None:
        self._operations = {name.lower(): name for name in operations or SHARED_OPERATIONS}
        self._takes_any_submission = operations is None
        self._starts: list[tuple[int, int | str]] = []  # each program's line and id
        self._modules: list[tuple[int, list[Instruction]]] = []
        self._parsed: dict[str, Instruction] = {}  # relatives share nearly all their lines

    def take(self, line: str, number: int) -> None:
        is_in_module = len(self._modules) == len(self._starts) > 0
        if not (instruction := self._parsed.get(line)):
            text = line.partition("#")[0].strip()
            if text.startswith("!"):
                return self._start(text[1:].strip(), number)
            if module := _MODULE.fullmatch(text):
                if is_in_module:
                    raise ValueError("a second module starts here, and a program may have only one")
                if not self._starts:
                    self._start("", number)
                return self._modules.append((int(module[1], 2), []))
            if not text:
                return None
            instruction = self._parsed[line] = self._instruction(text)
        if not is_in_module:
            raise ValueError("an instruction comes before its program's line (tag) Fn-0")
        self._modules[-1][1].append(instruction)
        if len(self._modules[-1][1]) > MAX_LENGTH:
            raise ValueError(f"the program is over the limit of {MAX_LENGTH:,} instructions")
        return None

    def _start(self, name: str, number: int) -> None:
        if len(self._starts) > len(self._modules):
            raise ValueError(f"the program from line {self._starts[-1][0]} has no line (tag) Fn-0")
        name = name or str(len(self._starts))
        self._starts.append(
            (number, int(name) if re.fullmatch("0|[1-9][0-9]{0,17}", name) else name)
        )

    def _instruction(self, text: str) -> Instruction:
        if not (match := _INSTRUCTION.fullmatch(text)):
            raise ValueError(
                f"{text[:_SHOWN]!r} should be !id, (tag) Fn-0 or (tag) Operation [a, b, c], "
                f"with a tag of {TAG_BITS} binary digits"
            )
        tag, name, *written = match.groups()
        if self._takes_any_submission and name.lower().startswith("submit"):
            self._operations.setdefault(name.lower(), name)
        if name.lower() not in self._operations:
            own = ", ".join(known for known in self._operations.values() if "Submit" in known)
            scope = "" if self._takes_any_submission else f" of this problem, whose own are {own}"
            raise ValueError(f"{name[:_SHOWN]} is not an operation{scope}")
        a, b, c = map(int, written)
        if max(abs(a), abs(b), abs(c)) > ARGUMENT_LIMIT:
            raise ValueError(f"arguments should be from -{ARGUMENT_LIMIT} to {ARGUMENT_LIMIT}")
        return Instruction(self._operations[name.lower()], a, b, c, int(tag, 2))

    def programs(self) -> list[Program]:
        if not self._starts:
            raise ValueError("it holds no program")
        if len(self._starts) > len(self._modules):
            raise ValueError(f"line {self._starts[-1][0]}: the program has no line (tag) Fn-0")
        return [
            Program(tuple(instructions), name, tag)
            for (_, name), (tag, instructions) in zip(self._starts, self._modules, strict=True)
        ]


def write_programs(path: str | os.PathLike[str], programs: Iterable[Program]) -> None:
    """Write a file, gzipped if its name ends in .gz."""
    programs = list(programs)
    for program in programs:
        if "#" in str(program.id) or not str(program.id).isprintable():
            raise PhylolexError(f"the id {program.id!r} has a # or a control character in it")
    content, file = "".join(map(str, programs)).encode(), Path(path)
    try:
        file.write_bytes(gzip.compress(content) if file.suffix.lower() == ".gz" else content)
    except OSError as error:
        raise PhylolexError(f"cannot write {file}: {error.strerror}") from None
