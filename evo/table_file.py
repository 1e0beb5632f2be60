"""What every reader of a user's text file needs: its lines, its rows and its numbers."""

import contextlib
import csv
import gzip
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from phylolex.evo.errors import PhylolexError

SEPARATORS = "\t;|, "
"""In order of preference: a comma may also be a decimal mark, and a space may be padding."""
_GROUPED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")

type Row = tuple[int, list[str]]
"""A line number, and the cells that were asked for."""


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]  # in lower case


@contextlib.contextmanager
def file_text(path: Path, max_bytes: int) -> Iterator[str]:
    """The text of a file, gunzipped if it ends in .gz. A ValueError is blamed on the file."""
    try:
        yield _text(path, max_bytes).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise PhylolexError(f"{path} is not UTF-8 text; save it as plain text in UTF-8") from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise PhylolexError(f"{path} is not a whole gzip file: {error}") from None
    except OSError as error:
        raise PhylolexError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise PhylolexError(f"{path}: {error}") from None


@contextlib.contextmanager
def text_lines(path: Path, max_bytes: int) -> Iterator[list[str]]:
    """As `file_text`, in lines."""
    with file_text(path, max_bytes) as text:
        yield text.split("\n")


def _text(path: Path, max_bytes: int) -> str:
    if path.stat().st_size <= max_bytes:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) <= max_bytes:
            return content.decode("utf-8-sig")
    raise ValueError(f"it is over the limit of {max_bytes / 2**20:g} MB")


def possible_headers(lines: Sequence[str], containing: str = "") -> Iterator[Header]:
    """Each line that contains the word, split at each separator in turn."""
    for line, text in enumerate(map(str.lower, lines), 1):
        for separator in SEPARATORS if containing in text else "":
            yield Header(line, separator, split_line(text, separator))


def split_line(text: str, separator: str) -> list[str]:
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def numbered_columns(names: Sequence[str], stem: str) -> list[int]:
    """The columns stem1, stem2, ... in the order of their numbers, which start at 0 or 1."""
    numbered = sorted(
        (int(match[1]), column)
        for column, name in enumerate(names)
        if (match := column_number(name, stem))
    )
    numbers = [number for number, _ in numbered]
    if numbers not in (list(range(len(numbers))), list(range(1, len(numbers) + 1))):
        raise ValueError(f"the {stem} columns are numbered {numbers}; one is missing or repeated")
    return [column for _, column in numbered]


def column_number(name: str, stem: str) -> re.Match[str] | None:
    return re.fullmatch(stem + r"[ _-]?(\d{1,9})", name)


def data_rows(
    lines: Sequence[str], header: Header, columns: Sequence[int], comment: str = "#"
) -> Iterator[Row]:
    """The rows below the header, without empty rows, comments and repeats of the header."""
    width, needed = len(header.names), max(columns) + 1
    # Only a quote that is never closed makes a row reach the added last line.
    body = (text + "\n" for text in (*lines[header.line :], ""))
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True)
    end = header.line
    try:
        for raw in reader:
            line, end = end + 1, header.line + reader.line_num
            cells = [cell.strip() for cell in raw]
            if not any(cells):
                continue
            if end > len(lines):
                raise ValueError(f"line {line}: a quote is never closed")
            is_comment = cells[0].startswith(comment) or lines[line - 1].startswith(comment)
            if is_comment or [cell.lower() for cell in cells] == header.names:
                continue
            if len(cells) < needed or any(cells[width:]):
                raise ValueError(f"line {line}: it has {len(cells)} cells, and the header {width}")
            yield line, [cells[column] for column in columns]
    except csv.Error as error:
        raise ValueError(f"line {end + 1}: {error}; is a quote never closed?") from None


def has_decimal_commas(numbers: Iterable[str]) -> bool:
    """Whether some comma can only be a decimal mark. That of 1,250 alone could be either."""
    return any("," in cell and not _GROUPED_THOUSANDS.fullmatch(cell) for cell in numbers)


def finite_number(cell: str, decimal_commas: bool, noun: str) -> float:
    try:
        if "_" in cell or (decimal_commas and "." in cell):
            raise ValueError
        number = float((cell.replace(",", ".") if decimal_commas else cell).replace("\u2212", "-"))
    except ValueError:
        raise ValueError(
            f"{noun} {cell!r} is not a plain number; write {noun}s as 1234.5, without grouping"
        ) from None
    if not math.isfinite(number):
        raise ValueError(f"{noun} {cell!r} is not finite")
    return number + 0.0  # -0.0 would give the same table another digest
