"""The page's tables: what each cell says, and the number that it sorts by."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from phylolex.analysis.experiments import tables
from phylolex.analysis.experiments.conditions import text_of

WORDS = "words"
"""The style of a cell that is text, though it may sort by a number."""


class Cell(NamedTuple):
    text: str
    value: float | None = None
    link: str = ""
    style: str = ""


class Table(NamedTuple):
    name: str
    header: dict[str, bool]
    """Whether each column is of numbers."""
    rows: list[tuple[list[Cell], Sequence[int]]]
    """Each with the strata that it is about, by which it is filtered."""


def number(value: float) -> str:
    """Rounded as `compare` does, but with the thousands apart."""
    if isinstance(value, int):
        return f"{value:,}"
    text = tables.number(value)
    return f"{int(text):,}" if text.removeprefix("-").isdecimal() else text


def cell(value: Any) -> Cell:
    match value:
        case Cell():
            return value
        case None:
            return Cell("")
        case bool():
            return Cell("yes" if value else "no")
        case int() | float():
            return Cell(number(value), value)
    return Cell(str(value))


def setting(value: Any) -> Cell:
    """In full, so that it can be given as an option again."""
    if value is None or isinstance(value, bool | str):
        return cell(value)
    return Cell(text_of(value), value)


def setting_texts(settings: Mapping[str, Any]) -> dict[str, Cell]:
    """Without the lists and digests, which tell a reader nothing."""
    return {
        name: setting(value)
        for name, value in settings.items()
        if not (isinstance(value, list | dict) or name.endswith("_sha256"))
    }


def table_of(
    name: str, records: Sequence[Mapping[str, Any]], strata: Iterable[Sequence[int]] | None = None
) -> Table:
    """A column with nothing in it is left out."""
    titles = dict.fromkeys(title for record in records for title in record)
    columns = {title: [cell(record.get(title)) for record in records] for title in titles}
    columns = {title: own for title, own in columns.items() if any(each.text for each in own)}
    header = {
        title: any(each.value is not None and each.style != WORDS for each in own)
        for title, own in columns.items()
    }
    rows = map(list, zip(*columns.values(), strict=True))
    about = [()] * len(records) if strata is None else strata
    return Table(name, header, list(zip(rows, about, strict=True)))
