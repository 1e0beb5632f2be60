"""Keeping text from being run as a formula when a CSV file is opened in a spreadsheet."""

import csv
import io
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

# Text that already starts with apostrophes gets one more, so that removing one undoes it.
_FORMULA = r"'*[\s]*[=+\-@]|'*[\t\r\n]"


def guarded(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """With an apostrophe before whatever starts as a formula does."""
    return pc.replace_substring_regex(text, f"^({_FORMULA})", r"'\1", max_replacements=1)


def csv_text(rows: Sequence[Sequence[Any]]) -> str:
    """The rows as CSV, with their text guarded."""
    texts = [cell for row in rows for cell in row if isinstance(cell, str)]
    safe = iter(guarded(pa.array(texts, pa.string())).to_pylist())

    def written(cell: Any) -> Any:
        if isinstance(cell, bool):
            return str(cell).lower()
        return next(safe) if isinstance(cell, str) else cell

    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(map(written, r) for r in rows)
    return text.getvalue()


def unguarded(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if not pc.any(pc.starts_with(text, "'")).as_py():  # far faster than the pattern
        return text
    return pc.replace_substring_regex(text, f"^'({_FORMULA})", r"\1", max_replacements=1)
