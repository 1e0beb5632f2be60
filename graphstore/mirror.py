"""A study's graph: on which server it is, and catching it up with the study."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any, NamedTuple
lazy import webbrowser

from phylolex.graphstore import server
from phylolex.graphstore.address import Address, own_server
from phylolex.graphstore.connection import Graph, connect
from phylolex.graphstore.study import HISTORIES, Run, Study, StudyPath
lazy from phylolex.graphstore.loader import Loader
lazy from phylolex.graphstore.progress import ProgressBar

log = logging.getLogger(__name__)

_RUNS_PRESENT = """
CALL () { MATCH (t:Taxon) RETURN count(t) AS taxa }
OPTIONAL MATCH (r:Run) WHERE r.revision IS NOT NULL AND r.id IS NOT NULL
WITH taxa, collect(r) AS runs, sum(CASE WHEN r.record IS NOT NULL THEN r.taxon_count END) AS due
RETURN [r IN runs | [r.id, r.record, r.generation, r.history, r.phenotypes, r.winner]],
       taxa < due"""
_DOUBT = "MATCH (r:Run) WHERE r.record IN $records SET r.revision = r.revision + 1, r.record = null"


class _Loaded(NamedTuple):
    record: str | None = None
    generation: int = -1
    history: str = "none"
    has_phenotypes: bool = False
    winner: int | None = None


class Mirror:
    """The graph on the user's server, or with no address on the study's private one."""

    def __init__(self, graph: Graph, study: Study, *, private: bool, progress: bool) -> None:
        self.graph = graph
        self._study, self._private, self._progress = study, private, progress
        self._loader: Loader | None = None

    @classmethod
    @contextlib.contextmanager
    def open(cls, study: Study, address: Address | None, *, progress: bool) -> Iterator[Mirror]:
        with connect(address or server.ensure_running(study)) as graph:
            yield cls(graph, study, private=address is None, progress=progress)

    def catch_up(self, runs: list[Run]) -> list[str]:
        """Load the runs whose graph differs from their record, and give their ids."""
        [[states, has_lost_taxa]] = self.graph.values(_RUNS_PRESENT)
        if has_lost_taxa and self._private:  # such as by a deletion in Neo4j Browser
            self.doubt()
            [[states, _]] = self.graph.values(_RUNS_PRESENT)
        present = {run_id: _Loaded(*state) for run_id, *state in states}
        if self._private and (strays := present.keys() - set(self._study.ids(Run))):
            log.warning("The graph has runs that the study lacks: %s", ", ".join(sorted(strays)))
        due = [run for run in runs if self._is_due(run, present.get(run.id, _Loaded()))]
        if due:
            self._loader = self._loader or Loader(self.graph)
            total = sum(run.result["taxa"] for run in due)
            with ProgressBar("Loading Neo4j", total, "taxa", shown=self._progress) as bar:
                for run in due:
                    # A stream that has delivered a whole save need not be waited for.
                    is_usable = present.get(run.id, _Loaded()).winner is not None
                    self._loader.load(run, bar, wait=not (is_usable and run.is_being_made()))
        return [run.id for run in due]

    def _is_due(self, run: Run, loaded: _Loaded) -> bool:
        is_fuller = HISTORIES.index(loaded.history) > HISTORIES.index(run.history)
        is_fuller |= bool(loaded.has_phenotypes) and not run.has_phenotypes
        if (
            loaded.record
            and (loaded.generation > run.generation or is_fuller)
            and not self._private
        ):
            # Colleagues share a server, and one of them may have taken the same run further.
            message = "The server keeps its own record of run %s: to generation %d, history %s."
            log.warning(message, run.id, loaded.generation, loaded.history)
            return False
        return loaded.record != run.digest

    def doubt(self) -> None:
        """Have the next catch-up look for taxa and edges that the study's runs have lost."""
        self.graph.change(_DOUBT, records=[run.digest for run in self._study.runs()])


def load(study: StudyPath, *, neo4j: str | None = None, progress: bool = True) -> list[str]:
    """Bring Neo4j level with the study, and give the ids of the runs that needed it."""
    source = Study(study)
    with Mirror.open(source, own_server(neo4j), progress=progress) as mirror:
        return mirror.catch_up(source.runs())


def open_browser(study: StudyPath, *, progress: bool = True) -> dict[str, Any]:
    """Load the study into its private server, open Neo4j Browser there, and give the status."""
    source = Study(study)
    with Mirror.open(source, None, progress=progress) as mirror:
        mirror.catch_up(source.runs())
    status = server.start(study)
    webbrowser.open(status["browser"])
    return status
