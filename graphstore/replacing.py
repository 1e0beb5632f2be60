"""Writing a file for the user, so that a failure leaves what was there."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from phylolex.evo import PhylolexError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the path's place once it is whole. A ValueError says why it cannot be."""
    target = path.resolve()
    partial = target.parent / f".{secrets.token_hex(8)}.partial"
    try:
        if path.exists() and not path.is_file():
            raise ValueError("it is not an ordinary file")
        with contextlib.ExitStack() as cleanup, partial.open("xb") as stream:
            cleanup.callback(partial.unlink, missing_ok=True)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            partial.replace(target)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise PhylolexError(f"cannot write {path}: {reason}") from None
