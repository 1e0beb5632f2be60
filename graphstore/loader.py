"""Loading a record of any kind: one loader at a time, and again if it or its graph changes."""

import logging
import random
import time

from filelock import Timeout

from phylolex.evo import PhylolexError
from phylolex.graphstore.connection import Graph
from phylolex.graphstore.keeping import reporting_what_is_kept
from phylolex.graphstore.part_loader import PartLoader
from phylolex.graphstore.progress import ProgressBar
from phylolex.graphstore.record import Record, SupersededError
from phylolex.graphstore.schema import ensure_schema
from phylolex.graphstore.study import Run
from phylolex.graphstore.tree_loader import TreeLoader
from phylolex.graphstore.writer import OutrankedError, OvertakenError

log = logging.getLogger(__name__)

_ATTEMPTS = 6
_QUIET_SECONDS = 1.0, 3.0
_PROGRESS = "MATCH (r:{} {{id: $id}}) WHERE r.record IS NULL RETURN r.revision"


class Loader:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._trees, self._parts = graph, TreeLoader(graph), PartLoader(graph)
        self._kinds_with_schema: set[str] = set()

    def load(self, record: Record, bar: ProgressBar, *, wait: bool) -> None:
        """Load the record's latest save. Without `wait`, leave it to a loader that is at work."""
        if record.kind not in self._kinds_with_schema:
            ensure_schema(self._graph, record.kind)
            self._kinds_with_schema.add(record.kind)
        try:
            with (
                self._graph.load_lock(record.id).acquire(blocking=wait),
                reporting_what_is_kept(self._graph),
            ):
                self._load_patiently(record, bar)
        except Timeout:
            label = record.kind.title()
            is_run = isinstance(record, Run)
            state = "Run.generation says how far it has come" if is_run else "it is not whole yet"
            log.warning("%s %s is streaming; %s.", label, record.id, state)

    def _load_patiently(self, record: Record, bar: ProgressBar) -> None:
        for _ in range(_ATTEMPTS):
            latest = type(record)(record.folder)
            try:
                if isinstance(latest, Run):
                    return self._trees.load(latest, bar)
                return self._parts.load(latest, bar)
            except OutrankedError:
                return None
            except SupersededError:
                continue
            except OvertakenError:
                log.debug("Loading %s %s again", record.kind, record.id, exc_info=True)
                self._wait_for_rival(record)
        raise PhylolexError(
            f"{record.kind} {record.id} keeps changing in Neo4j while it loads; try again"
        )

    def _wait_for_rival(self, record: Record) -> None:
        """Let another machine's load end, as two that both go on undo each other's turn."""
        statement = _PROGRESS.format(record.kind.title())
        before, now = None, self._graph.values(statement, id=record.id)
        while now and now != before:
            time.sleep(random.uniform(*_QUIET_SECONDS))
            before, now = now, self._graph.values(statement, id=record.id)
