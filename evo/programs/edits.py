"""Edits: how a program's mutations are recorded, applied and shown."""

from collections.abc import Mapping
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from phylolex.evo.arrays import Records
from phylolex.evo.jit import inline, kernel
from phylolex.evo.programs.program import MAX_LENGTH, Instruction
from phylolex.evo.programs.words import REACHED, Code, Language, fields

KINDS = ("operation", "argument", "insert", "delete", "slip-repeat", "slip-delete")
NEW_OPERATION, NEW_ARGUMENT, INSERT, DELETE, SLIP_REPEAT, SLIP_DELETE = range(len(KINDS))
EDIT = np.dtype(
    [
        ("new", np.int64),  # the instruction that is put in, or else the first that is affected
        ("old", np.int64),
        ("position", np.int16),
        ("length", np.int16),
        ("kind", np.int8),
    ],
    align=True,
)


@inline
def apply_edit(code: Code, slot: int, length: int, edit: Any) -> int:
    """Change the program in a slot, and give its new length."""
    kind, start, count = edit["kind"], np.int64(edit["position"]), np.int64(edit["length"])
    if kind <= NEW_ARGUMENT:
        code[slot, start] = edit["new"] | code[slot, start] & REACHED
        return length
    if kind in (DELETE, SLIP_DELETE):
        for at in range(start, length - count):
            code[slot, np.uint64(at)] = code[slot, np.uint64(at + count)]
        return int(length - count)
    # Moving the rest up leaves a copy of what it uncovers, which is all that a repeat needs.
    for at in range(length - 1, start - 1, -1):
        code[slot, np.uint64(at + count)] = code[slot, np.uint64(at)]
    if kind == INSERT:
        code[slot, start] = edit["new"]
    return int(length + count)


@kernel
def edited(original: Code, edits: Records) -> Code:
    length = len(original)
    code = np.empty((1, MAX_LENGTH), np.int64)
    for at in range(length):
        code[0, at] = original[at] & ~REACHED
    for edit in edits:
        growth = edit["length"] if edit["kind"] in (INSERT, SLIP_REPEAT) else 0
        end = edit["position"] + (0 if edit["kind"] == INSERT else edit["length"])
        if (
            min(edit["position"], edit["length"]) < 0
            or end > length
            or length + growth > MAX_LENGTH
        ):
            raise ValueError("a mutation does not fit its program")
        length = apply_edit(code, 0, length, edit)
    return code[0, :length].copy()


def recorded_edits(language: Language, columns: Mapping[str, np.ndarray]) -> Records:
    """The edits in rows of the mutations table."""
    edits = np.zeros(len(columns["kind"]), EDIT)
    edits["kind"] = list(map(KINDS.index, columns["kind"]))
    edits["position"], edits["length"] = columns["position"], columns["length"]
    parts = (columns[name].tolist() for name in Instruction._fields)
    edits["new"] = language.encode(list(map(Instruction, *parts, strict=True)))
    return edits


def rebuild(language: Language, columns: Mapping[str, np.ndarray]) -> tuple[Instruction, ...]:
    """What a lineage's rows of the mutations table, oldest first, make of the empty program."""
    return language.decode(edited(np.zeros(0, np.int64), recorded_edits(language, columns)))


def edit_columns(language: Language, edits: Records) -> dict[str, Any]:
    """The columns of the mutations table."""
    names = pa.array([language.names.get(code) for code in range(max(language.names) + 1)])
    new, old = (fields(edits[side]) for side in ("new", "old"))
    kind, start, count = (edits[name].astype(np.int32) for name in ("kind", "position", "length"))

    def joined(*parts: Any) -> Any:
        return pc.binary_join_element_wise(*parts, "")

    def text(numbers: np.ndarray) -> Any:
        return pa.array(numbers).cast(pa.string())

    def shown(word: dict[str, Code]) -> Any:
        a, b, c = (text(word[name]) for name in "abc")
        return joined(names.take(word["operation"]), " [", a, ", ", b, ", ", c, "]")

    kinds, after = pa.array(KINDS).take(kind), shown(new)
    what = pc.if_else(kind <= NEW_ARGUMENT, joined(shown(old), " -> "), joined(kinds, " "))
    slip = joined(text(start), "-", text(start + count - 1), ": ", kinds)
    return (
        {"kind": kinds, "position": start, "length": count}
        | {"operation": names.take(new["operation"])}
        | {name: new[name].astype(np.int8) for name in "abc"}
        | {"tag": new["tag"]}
        | {"text": pc.if_else(kind >= SLIP_REPEAT, slip, joined(text(start), ": ", what, after))}
    )
