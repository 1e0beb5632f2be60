"""Running an evolution into a study."""

import contextlib
import logging
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

from phylolex.evo import Evolution, PhylolexError, Settings
from phylolex.graphstore.labels import check_label, write_label
from phylolex.graphstore.progress import ProgressBar
from phylolex.graphstore.recorder import Recorder
from phylolex.graphstore.stream import Stream, stream_address
from phylolex.graphstore.study import Run, Study, StudyPath

log = logging.getLogger(__name__)

SAVE_SECONDS = 60.0
_TICK_SECONDS = 0.1
# A streamed run saves as often as keeps that under a tenth of its time, within these bounds.
_STREAM_SECONDS = 1.0, 4.0


def evolve(
    study: StudyPath,
    *,
    label: str | None = None,
    stream: bool = False,
    neo4j: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Evolve a population, record it in the study, and give the run's id, results and settings.

    `settings` are those of `phylolex.evo.Settings`. With `stream`, Neo4j follows the run: the
    server at the URI `neo4j` or in `NEO4J_URI`, or else the study's private one. On Ctrl-C the run
    so far is recorded, and then the interrupt goes on its way.
    """
    address = stream_address(stream, neo4j)
    evolution = Evolution(Settings(**settings))
    destination = Study.create(study)
    if label is not None:
        check_label(destination.folder(Run, evolution.id), label)
    feed = Stream(destination, Run, evolution.id, address) if stream else None
    try:
        with Recorder(destination, evolution).open() as recorder:
            if label is not None:
                write_label(recorder.folder, label)
            if recorder.is_redundant:
                log.info("The study already has run %s.", evolution.id)
            else:
                log.info("Run %s, seed %d", evolution.id, evolution.settings["seed"])
                _run(evolution, recorder, feed, progress)
            run = Run(recorder.folder)
        if feed:
            feed.finish(progress)
    except OSError as error:
        raise PhylolexError(f"cannot write to {destination.path}: {error}") from error
    finally:
        if feed:
            feed.close()
    return {"run": run.id} | run.result | {"settings": run.manifest["settings"]}


def _run(evolution: Evolution, recorder: Recorder, feed: Stream | None, progress: bool) -> None:
    if feed:
        feed.start()
    evolution.step()
    recorder.note_generation()
    ticked = saved = time.monotonic()
    stream_interval = 0.0
    bar = ProgressBar("Evolving", evolution.last_generation, "gen", shown=progress, delay=0.5)
    with _signals_deferred() as signals, bar:
        while not (evolution.finished or signals):
            evolution.step()
            recorder.note_generation()
            if (now := time.monotonic()) - ticked < _TICK_SECONDS or evolution.finished:
                continue
            ticked = now
            bar.update(evolution.generation - bar.n)
            wanted = feed is not None and now - saved >= stream_interval and feed.is_hungry()
            if (wanted or now - saved >= SAVE_SECONDS) and recorder.save():
                saved = time.monotonic()
                shortest, longest = _STREAM_SECONDS
                stream_interval = min(max(10 * (saved - now), shortest), longest)
                if feed:
                    feed.announce_record()
        bar.close()
        is_saved = recorder.save()
        if not evolution.finished:
            fate = "the study has it that far" if is_saved else "the study keeps its longer record"
            log.warning("Stopped at generation %d; %s.", evolution.generation, fate)
    if not evolution.finished:
        raise PhylolexError(f"run {evolution.id} was stopped by a signal")


@contextlib.contextmanager
def _signals_deferred() -> Iterator[list[int]]:
    """Hold back the first Ctrl-C or SIGTERM until the block ends. A second one acts at once."""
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
        restore()

    for number in handlers:
        signal.signal(number, defer)
    try:
        yield caught
    finally:
        restore()
    if caught:
        signal.raise_signal(caught[0])
