"""Letting a run save before Ctrl-C or SIGTERM takes effect."""

import contextlib
import logging
import signal
import threading
from collections.abc import Iterator
from typing import Any

from phylolex.evo import PhylolexError

log = logging.getLogger(__name__)


class StoppedError(PhylolexError):
    """A signal stopped the work, and its handler did not end the program."""


@contextlib.contextmanager
def signals_deferred() -> Iterator[list[int]]:
    """Hold back Ctrl-C and SIGTERM until the block ends. A Ctrl-C after either acts at once.

    SIGTERM often comes twice: to the process, and to its group.
    """
    caught: list[int] = []
    usual = {}
    if threading.current_thread() is threading.main_thread():
        usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    handlers = {number: act for number, act in usual.items() if act not in (None, signal.SIG_IGN)}

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def defer(number: int, _: Any) -> None:
        caught.append(number)
        if signal.SIGINT in handlers:
            signal.signal(signal.SIGINT, handlers[signal.SIGINT])

    for number in handlers:
        signal.signal(number, defer)
    try:
        yield caught
    except PhylolexError as error:
        if not caught:
            raise
        log.error("%s", error)  # the signal still has to act
    finally:
        restore()
    if caught:
        signal.raise_signal(caught[0])
        raise StoppedError(f"stopped by {signal.Signals(caught[0]).name}")
