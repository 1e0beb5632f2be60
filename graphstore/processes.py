"""Naming a process so that another can tell whether it still runs."""

import contextlib
import os
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil

_START_SLACK_SECONDS = 1.0


def identity() -> dict[str, Any]:
    """This process. Its start tells it from a later one that gets the same pid."""
    return _host() | {"pid": os.getpid(), "started": _started(psutil.Process())}


def is_running(named: Mapping[str, Any]) -> bool | None:
    """Whether the process with that `identity` runs, or None if that cannot be seen from here."""
    if not all(named.get(name) == value for name, value in _host().items()):
        return None
    try:
        process = psutil.Process(named["pid"])
        is_the_same = abs(_started(process) - named["started"]) < _START_SLACK_SECONDS
        return bool(is_the_same and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
    except psutil.Error, LookupError, TypeError, ValueError:
        return None


def _host() -> dict[str, Any]:
    """Hosts and containers can share a name, and yet not see each other's processes."""
    namespace = None
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        namespace = f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return {"host": socket.gethostname(), "namespace": namespace}


def _started(process: psutil.Process) -> float:
    """Seconds after the boot, which setting the clock does not change."""
    return process.create_time() - psutil.boot_time()
