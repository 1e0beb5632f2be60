"""Keeping libraries from importing optional ones that a command has no use for."""

import contextlib
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def hidden(*modules: str) -> Iterator[None]:
    """Make these modules look absent, unless they are already imported.

    A library may remember that for good, so this is for our own processes alone.
    """

    class Refuser:
        def find_spec(self, name: str, path: object = None, target: object = None) -> None:
            if name in modules:
                raise ModuleNotFoundError(name=name)

    sys.meta_path.insert(0, refuser := Refuser())
    try:
        yield
    finally:
        sys.meta_path.remove(refuser)
