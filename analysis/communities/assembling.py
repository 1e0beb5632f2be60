"""From a mutation network to a recorded assembly graph (Dolson and Lalejini 2024)."""

import logging
import os
from pathlib import Path
from typing import Any

from phylolex.analysis.communities.exploration import ADVICE, Exploration
from phylolex.analysis.communities.findings import Findings
from phylolex.analysis.communities.neighbours import Neighbourhood
from phylolex.analysis.communities.options import AssemblySettings
from phylolex.analysis.communities.stability import least_probability, stable_members
from phylolex.analysis.communities.start import Start, start_rows
from phylolex.analysis.communities.verdict import result_of
from phylolex.analysis.communities.wording import in_words
from phylolex.analysis.networks.measuring import Measurer
from phylolex.evo import PhylolexError
from phylolex.evo.arrays import Indices
from phylolex.graphstore.assembly import Assembly
from phylolex.graphstore.building import Building, building
from phylolex.graphstore.network import Network, phenotype_names
from phylolex.graphstore.progress import ProgressBar
from phylolex.graphstore.stream import stream_address
from phylolex.graphstore.study import Study, StudyPath
lazy from phylolex.analysis.networks.nk import nk_network

log = logging.getLogger(__name__)

BEHAVIOUR_VERSION = 1
"""Part of every graph's id. Raise it with any change that gives the same settings another graph."""
_COMMUNITIES_A_CALL = 64


def assemble(
    study: StudyPath,
    *,
    network: str | None = None,
    nk: str | os.PathLike[str] | None = None,
    start: Start = None,
    stream: bool = False,
    neo4j: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> Assembly:
    """Explore the communities that lexicase can reach, and record their graph in the study.

    The mutations are those of the study's `network`, or of the NK table in the file `nk`.
    `settings` are those of `AssemblySettings`. The verdict is in the graph's `result`.
    """
    options = AssemblySettings(**settings)
    stream_address(stream, neo4j)  # a wrong URI is refused before the work
    if nk and network:
        raise PhylolexError("give --nk or --network, not both")
    delivery: dict[str, Any] = {"stream": stream, "neo4j": neo4j, "progress": progress}
    base = nk_network(study, Path(nk), **delivery) if nk else Study(study).network(network)
    if not base.finished:
        raise PhylolexError(f"network {base.id} is unfinished; run its `landscape` command again")
    rows = start_rows(base, start)
    chosen = options.with_defaults(base.manifest["settings"]["problem"])
    chosen |= {"network": base.id, "start": phenotype_names(base).take(rows).to_pylist()}
    home, identity = Study(study), [BEHAVIOUR_VERSION, chosen]
    with building(home, Assembly, identity, **delivery) as work:
        if work.earlier:
            log.info("The study already has the assembly graph %s.", work.id)
            return work.earlier
        return _Assembler(home, work, base, chosen, progress).build(rows)


class _Assembler:
    def __init__(
        self,
        study: Study,
        work: Building[Assembly],
        base: Network,
        settings: dict[str, Any],
        progress: bool,
    ) -> None:
        self._study, self._work, self._progress = study, work, progress
        self._base = self._network = base
        self._settings = settings
        self._least = least_probability(settings)
        self._measurer = Measurer(base, settings["measure_budget"])

    def build(self, start: Indices) -> Assembly:
        while True:
            spent = self._measurer.spent
            exploration = self._explore(start)
            if self._measurer.spent == spent:
                break
            self._network = self._measurer.save(self._study, progress=self._progress)
            # Reversed, the new counts are also mutations of members that were explored before.
            if not self._settings["reverse_edges"]:
                break
        return self._save(exploration, finished=True)

    def _explore(self, start: Indices) -> Exploration:
        nodes, reverse_edges = self._settings["nodes"], self._settings["reverse_edges"]
        neighbourhood = Neighbourhood(
            self._network, self._measurer.phenotypes(), reverse_edges=reverse_edges
        )
        if len(start) > 1:
            stable = start[stable_members(neighbourhood.arrays.scores[start], self._least, ADVICE)]
            if len(stable) < len(start) and self._network is self._base:
                log.warning("Of the start's %d phenotypes, %d survive.", len(start), len(stable))
            start = stable
        exploration = Exploration(neighbourhood, start, self._least, self._measurer)
        may_begin_again = reverse_edges and self._settings["measure_budget"]
        with ProgressBar("Assembling", nodes, "communities", shown=self._progress, delay=1) as bar:
            while exploration.explored < nodes and not exploration.is_exhausted:
                exploration.advance(min(nodes, exploration.explored + _COMMUNITIES_A_CALL))
                bar.update(exploration.explored - bar.n)
                if exploration.explored and not may_begin_again and self._work.wants_snapshot():
                    self._save(exploration, finished=False)
        return exploration

    def _save(self, exploration: Exploration, *, finished: bool) -> Assembly:
        findings = Findings(exploration.graph(), self._measurer.phenotypes())
        of_network = self._base.manifest["settings"]
        measuring = {"network": self._network.id, "measured_mutants": self._measurer.spent}
        result = measuring | result_of(findings, of_network)
        description = {
            "settings": self._settings,
            "problem_settings": of_network["problem_settings"],
            "case_set": self._base.manifest["case_set"],
            "result": result | {"verdict": in_words(result, self._settings, self._base)},
        }
        return self._work.save(description, findings.tables(), finished=finished)
