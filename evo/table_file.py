"""What every reader of a user's text file needs: its lines, its rows and its numbers."""

import contextlib
import csv
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from phylolex.evo.errors import PhylolexError


@contextlib.contextmanager
def text_lines(path: Path, max_bytes: int) -> Iterator[list[str]]:
    """The lines of a file, gunzipped if it ends in .gz. A ValueError is blamed on the file."""
    try:
        yield _text(path, max_bytes).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    except UnicodeDecodeError:
        raise PhylolexError(f"{path} is not UTF-8 text; save it as plain text in UTF-8") from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise PhylolexError(f"{path} is not a whole gzip file: {error}") from None
    except OSError as error:
        raise PhylolexError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise PhylolexError(f"{path}: {error}") from None


def _text(path: Path, max_bytes: int) -> str:
    if path.stat().st_size <= max_bytes:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) <= max_bytes:
            return content.decode("utf-8-sig")
    raise ValueError(f"it is over the limit of {max_bytes / 2**20:g} MB")
