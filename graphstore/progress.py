"""Progress bars, on standard error."""

import sys
from typing import Any

lazy from tqdm import tqdm

# A log file gets a line now and then, not an animation.
_LOG_FILE_INTERVAL = 10.0


def progress_bar(label: str, total: int, unit: str, *, shown: bool, delay: float = 0) -> tqdm[Any]:
    return tqdm(
        desc=label,
        total=total,
        unit=f" {unit}",
        unit_scale=total >= 100_000,
        disable=not shown,
        delay=delay,
        leave=not sys.stderr.isatty(),
        mininterval=0.2 if sys.stderr.isatty() else _LOG_FILE_INTERVAL,
    )
