"""Where phylolex keeps what it can make or fetch again."""

import os
from pathlib import Path

import platformdirs


def cache_root() -> Path:
    chosen = os.environ.get("PHYLOLEX_CACHE")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("phylolex")
