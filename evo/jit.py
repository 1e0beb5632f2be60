"""How kernels are compiled and cached."""

import functools
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
from numba.core import event

log = logging.getLogger(__name__)


def cache_root() -> Path:
    """The folder for everything that phylolex can make or fetch again."""
    return Path(os.environ.get("PHYLOLEX_CACHE") or platformdirs.user_cache_path("phylolex"))


@functools.cache
def _kernel_cache() -> Path:
    # numba notices a change only in a kernel's own file, so the folder's name covers the rest.
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    return cache_root() / "kernels" / digest.hexdigest()[:16]


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and keep the machine code on disk."""
    usual_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_kernel_cache())
    try:
        return cast(F, numba.njit(cache=True, error_model="numpy")(function))
    finally:
        numba.config.CACHE_DIR = usual_folder


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a helper into the kernels that call it. It must not allocate arrays.

    Without numba's reference counting, passing an array to it costs nothing.
    """
    options = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True}
    return cast(F, numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function))


class _CompilationNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("phylolex.") and not self.said:
            self.said = True
            log.warning("Compiling the engine for this machine. It takes under a minute, once.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
