"""Reading a landscape from a table with the columns genome, score_0, score_1, ..."""

import csv
import math
import re
from pathlib import Path

import numpy as np

from phylolex.evo.arrays import Floats
from phylolex.evo.errors import PhylolexError

MAX_BITS = 20
MAX_BYTES = 512 * 2**20
_SEPARATORS = ",;\t| "
_SCORE_COLUMN = re.compile(r"score[ _-]?(\d{1,9})")
_GROUPED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


def read_landscape(path: Path) -> Floats:
    """Scores by genome and site. A genome's row is its bit string read as a binary number."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over the limit of {MAX_BYTES // 2**20} MB")
        return _parse(path.read_text(encoding="utf-8-sig").split("\n"))
    except UnicodeDecodeError:
        raise PhylolexError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from None
    except OSError as error:
        raise PhylolexError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise PhylolexError(f"{path}: {error}") from None


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines):
        for separator in _SEPARATORS if "genome" in line.lower() else "":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            names = [cell.strip().lower() for cell in cells]
            if "genome" in names and any(map(_SCORE_COLUMN.fullmatch, names)):
                return index, separator, names
    raise ValueError("no row has the column names genome, score_0, score_1, ...")


def _score_columns(names: list[str]) -> list[int]:
    numbered = sorted(
        (int(match[1]), column)
        for column, name in enumerate(names)
        if (match := _SCORE_COLUMN.fullmatch(name))
    )
    sites = [site for site, _ in numbered]
    if sites[0] > 1 or sites != list(range(sites[0], sites[0] + len(sites))):
        raise ValueError(f"the score columns are numbered {sites}; one is missing or repeated")
    if len(sites) > MAX_BITS:
        raise ValueError(f"{len(sites)} score columns are over the limit of {MAX_BITS}")
    return [column for _, column in numbered]


def _data_rows(lines: list[str]) -> tuple[int, list[tuple[int, list[str]]]]:
    """The number of score columns, and each row's line number and cells: genome, then scores."""
    header, separator, names = _find_header(lines)
    columns = [names.index("genome"), *_score_columns(names)]
    reader = csv.reader(lines[header + 1 :], delimiter=separator, skipinitialspace=True)
    rows = []
    for raw in reader:
        line, cells = header + 1 + reader.line_num, [cell.strip() for cell in raw]
        if not any(cells) or cells[0].startswith("#") or [c.lower() for c in cells] == names:
            continue
        if len(cells) <= max(columns) or any(cells[len(names) :]):
            raise ValueError(f"line {line}: it has {len(cells)} cells, and the header {len(names)}")
        rows.append((line, [cells[column] for column in columns]))
    return len(columns) - 1, rows


def _parse(lines: list[str]) -> Floats:
    bits, rows = _data_rows(lines)
    scores = np.full((2**bits, bits), np.nan)
    decimal_comma = any(
        "," in cell and not _GROUPED_THOUSANDS.fullmatch(cell) for _, row in rows for cell in row
    )
    for line, (name, *cells) in rows:
        try:
            genome = _genome(name, bits)
            if not math.isnan(scores[genome, 0]):
                raise ValueError(f"genome {genome:0{bits}b} is there twice")
            scores[genome] = [_score(cell, decimal_comma) for cell in cells]
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
    if len(missing := np.flatnonzero(np.isnan(scores[:, 0]))):
        raise ValueError(
            f"genome {missing[0]:0{bits}b} has no row; {bits} score columns need all {2**bits:,}"
        )
    return scores + 0.0  # -0.0 is the same landscape as 0.0


def _genome(cell: str, bits: int) -> int:
    # Spreadsheets drop leading zeros, or keep them behind an apostrophe.
    digits = cell.removeprefix("'")
    if not re.fullmatch(f"[01]{{1,{bits}}}", digits):
        raise ValueError(f"genome {cell!r} should be {bits} bits, one for each score column")
    return int(digits, 2)


def _score(cell: str, decimal_comma: bool) -> float:
    try:
        if decimal_comma and "." in cell:
            raise ValueError
        score = float(cell.replace(",", ".") if decimal_comma else cell)
    except ValueError:
        raise ValueError(
            f"score {cell!r} is not a plain number; write scores as 1234.5, without grouping"
        ) from None
    if not math.isfinite(score):
        raise ValueError(f"score {cell!r} is not finite")
    return score
