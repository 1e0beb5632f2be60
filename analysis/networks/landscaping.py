"""From genotypes to a recorded phenotype mutation network (Dolson and Lalejini 2024)."""

import hashlib
import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pydantic import Field

from phylolex.analysis.networks import genotypes, tables
from phylolex.analysis.networks.mutant_file import read_mutants
from phylolex.analysis.networks.nk import network_of_run
from phylolex.analysis.networks.spaces import BitSpace, ProgramSpace, Space, recorded_space
from phylolex.analysis.networks.tally import Tally
from phylolex.evo import PhylolexError
from phylolex.evo.problems.catalogue import case_set
from phylolex.evo.programs.cases import Task
from phylolex.evo.programs.evaluation import task_scorer
from phylolex.evo.programs.mutants import draw_limit
from phylolex.evo.programs.words import Code
from phylolex.evo.settings import Options, is_synthesis
from phylolex.graphstore.building import building
from phylolex.graphstore.network import Network
from phylolex.graphstore.progress import ProgressBar
from phylolex.graphstore.stream import stream_address
from phylolex.graphstore.study import Study, StudyPath

log = logging.getLogger(__name__)

MAX_MUTANTS = 1_000_000
MOST_BITS_FOR_ALL_GENOMES = 12
_SURVEYS_AHEAD = 8  # for each thread


class _Sampling(Options, frozen=True):
    mutants: int = Field(ge=1, le=MAX_MUTANTS)
    seed: int = Field(ge=0, lt=2**63)
    threads: int = Field(ge=1, le=4096)


def landscape(
    study: StudyPath,
    *,
    run: str | Sequence[str] | None = None,
    mutants: int = 10_000,
    from_file: str | os.PathLike[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    stream: bool = False,
    neo4j: str | None = None,
    progress: bool = True,
    **task: Any,
) -> dict[str, Any]:
    """Sample mutants into a network, record it in the study, and give its id, sizes and settings.

    The genotypes are those of the pruned phylogenies of the runs whose ids start with `run`, by
    default all. `from_file` is an .sgp file of genotypes instead, or a table of mutants. Its
    problem is that of `run`, or of `task`: the settings of `evaluate`, and `max_length`,
    `mutation_rate` and `slip_rate`.
    """
    threads = (os.process_cpu_count() or 1) if threads is None else threads
    sampling = _Sampling(mutants=mutants, seed=seed, threads=threads)
    stream_address(stream, neo4j)  # a wrong URI is refused before the work
    delivery = {"stream": stream, "neo4j": neo4j, "progress": progress}
    names = [run] if isinstance(run, str) else list(run or ())
    task = {name: value for name, value in task.items() if value is not None}
    if task and (names or not from_file):
        option = next(iter(task)).replace("_", "-")
        raise PhylolexError(
            f"{option} is for --from without --run, as runs have their own settings"
        )
    if from_file:
        network = _of_file(study, Path(from_file), names, task, sampling, delivery)
    else:
        network = _of_runs(Study(study), names, sampling, delivery)
    return {"network": network.id} | network.result | {"settings": network.manifest["settings"]}


def _of_runs(
    study: Study, names: list[str], sampling: _Sampling, delivery: dict[str, Any]
) -> Network:
    runs = genotypes.chosen_runs(study, names)
    genotypes.require_phylogenies(runs)
    recorded = runs[0].manifest["settings"]
    is_nk = recorded["problem"] == "nk"
    if is_nk and ("nk" in recorded or recorded["n"] <= MOST_BITS_FOR_ALL_GENOMES):
        return network_of_run(study, runs[0], delivery)
    seed = 0 if is_nk else sampling.seed
    space = recorded_space(runs[0], recorded, sampling.mutants, seed)
    found = genotypes.of_runs(runs, space)
    if isinstance(space, BitSpace):
        space.check_size(len(found))
    ids = [run.id for run in runs]
    settings = tables.network_settings("runs", recorded, ids, space.mutants, seed)
    return _sampled(study, space, found, settings, sampling.threads, delivery)


def _of_file(
    study: StudyPath,
    path: Path,
    names: list[str],
    given: dict[str, Any],
    sampling: _Sampling,
    delivery: dict[str, Any],
) -> Network:
    holds_programs = path.name.lower().endswith((".sgp", ".sgp.gz"))
    runs = genotypes.chosen_runs(Study(study), names) if names else []
    if runs:
        recorded = runs[0].manifest["settings"]
        if not is_synthesis(recorded["problem"]):
            raise PhylolexError(f"--from is for programs, and run {runs[0].id} is of nk")
        task = Task.recorded(recorded, runs[0].table("cases").to_pydict())
    elif given or holds_programs:
        scorer, recorded = task_scorer(given, tables.PROGRAM_LIMITS)
        task = scorer.task
    else:
        return _of_table(study, path, None, {}, [], delivery)
    ids = [run.id for run in runs]
    if not holds_programs:
        return _of_table(study, path, len(task.training.outputs), recorded, ids, delivery)
    space = ProgramSpace(task, recorded, sampling.mutants, sampling.seed)
    found = genotypes.of_file(path, space, recorded["max_length"])
    settings = tables.network_settings("programs", recorded, ids, sampling.mutants, sampling.seed)
    return _sampled(Study.create(study), space, found, settings, sampling.threads, delivery)


def _of_table(
    study: StudyPath,
    path: Path,
    case_count: int | None,
    recorded: dict[str, Any],
    runs: list[str],
    delivery: dict[str, Any],
) -> Network:
    table = read_mutants(path)
    if case_count not in (None, width := table.scores.shape[1]):
        raise PhylolexError(f"{path} has scores on {width} cases, but the problem has {case_count}")
    digest = table.digest()
    cases = case_set(recorded) if recorded else digest
    settings = tables.network_settings("table", recorded, runs, table.most_mutants, 0)
    identity = [tables.BEHAVIOUR_VERSION, digest, cases, settings]
    with building(Study.create(study), Network, identity, **delivery) as work:
        if work.earlier:
            return _earlier(work.earlier)
        phenotypes = tables.described(table.scores, cases, best=1)
        made = tables.counted_tables(phenotypes, table.genotypes, table.sources, table.targets)
        return work.save(tables.description(settings, cases, made), made)


def _sampled(
    study: Study,
    space: Space,
    found: list[Code],
    settings: dict[str, Any],
    threads: int,
    delivery: dict[str, Any],
) -> Network:
    digest, cases = hashlib.sha256(), case_set(settings["problem_settings"])
    for genotype in found:
        digest.update(len(genotype).to_bytes(8) + genotype.astype("<i8").tobytes())
    identity = [tables.BEHAVIOUR_VERSION, digest.hexdigest(), cases, settings]
    with building(study, Network, identity, **delivery) as work:
        if work.earlier:
            return _earlier(work.earlier)
        tally, short = Tally(space, cases), 0

        def save(*, finished: bool) -> Network:
            made = tally.tables()
            return work.save(tables.description(settings, cases, made), made, finished=finished)

        bar = ProgressBar(
            "Landscaping", len(found), "genotypes", shown=delivery["progress"], delay=1
        )
        with bar, ThreadPoolExecutor(threads) as pool:
            surveys = pool.map(space.survey, found, buffersize=threads * _SURVEYS_AHEAD)
            for genotype, survey in zip(found, surveys, strict=True):
                tally.add(genotype, survey)
                short += int(survey.counts.sum()) < space.mutants
                bar.update()
                if work.wants_snapshot():
                    save(finished=False)
        if short:
            message = "%d of %d genotypes gave fewer than %d distinct mutants in %d draws."
            log.warning(message, short, len(found), space.mutants, draw_limit(space.mutants))
        return save(finished=True)


def _earlier(network: Network) -> Network:
    log.info("The study already has network %s.", network.id)
    return network
