"""The commands that read and write other tools' files."""

import logging
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from phylolex.cli.imports import hidden
from phylolex.cli.options import AsJson, GraphName, RunName, StudyFolder
from phylolex.cli.output import print_json, print_table
from phylolex.evo import PhylolexError
lazy from phylolex import analysis, graphstore
lazy from phylolex.graphstore.exchange.formats import format_of

log = logging.getLogger(__name__)

_SHOWN = ("taxa", "roots", "leaves", "max_depth", "living_from")


def export(
    study: StudyFolder,
    file: Path,
    /,
    *,
    run: RunName = None,
    collapse: Annotated[bool, Parameter(show_default=False)] = False,
    graph: GraphName = None,
    json: AsJson = False,
) -> None:
    """Write a run's phylogeny, an assembly graph or a mutation network for other tools.

    With neither --run nor --graph, a .graphml file gets the study's graph if it has one, and any
    other file its only run.

    Parameters
    ----------
    file
        A name that ends in .csv, .tsv, .json, .nwk, .graphml or .parquet. Add .gz to gzip text.
    collapse
        Merge each taxon with its parent where they have the same phenotype.
    """
    means_run = run is not None or collapse
    if means_run and graph is not None:
        raise PhylolexError("--graph cannot go with --run or --collapse; export one at a time")
    opened = graphstore.Study(study)
    has_runs = bool(opened.ids(graphstore.Run))
    has_graphs = bool(opened.ids(graphstore.Assembly) or opened.ids(graphstore.Network))
    suits_graph = has_graphs and (format_of(file) == "graphml" or not has_runs)
    record: graphstore.Run | graphstore.Assembly | graphstore.Network
    if graph is not None or (suits_graph and not means_run):
        record = opened.graph(graph)
        graphstore.export(record, file)
        if graph is None and has_runs:
            log.info("Wrote %s %s. For a run's phylogeny, give --run.", record.kind, record.id)
    else:
        record = opened.run(run)
        graphstore.export(analysis.collapse_by_phenotype(record) if collapse else record, file)
    if json:
        print_json({record.kind: record.id, "file": str(file)})


def import_(
    study: StudyFolder,
    /,
    *files: Path,
    split: list[str] | None = None,
    score: str | None = None,
    phenotype: str | None = None,
    history: Literal["all", "pruned"] | None = None,
    living: Literal["latest"] | None = None,
    label: str | None = None,
    json: AsJson = False,
) -> None:
    """Add other tools' phylogenies to a study, each tree as a run.

    Parameters
    ----------
    files
        ALife standard CSV or JSON, Avida .spop, Newick, Parquet or GraphML. Text may be gzipped.
    split
        A column that tells a file's trees apart. Give it once for each column.
    score
        The column of scores. By default score, or else fitness. A vector counts as its sum.
    phenotype
        The column of phenotypes. By default phenotype.
    history
        Whether the files have all taxa that ever lived, or only the living and their ancestors.
    living
        For files that do not say who lives: those born at the last time do, not all the leaves.
    label
        A name for the run. By default the file's.
    """
    options: dict[str, Any] = {"score": score, "phenotype": phenotype, "history": history}
    options["living"] = living
    with hidden("pandas"):  # pyarrow imports it if it can
        runs = graphstore.import_files(study, *files, split=split or (), label=label, **options)
    settings = ("history", "source", "tree") if json else ("history",)
    rows = [
        {"run": run.id, "label": run.label}
        | {name: run.result[name] for name in _SHOWN}
        | {name: run.manifest["settings"].get(name) for name in settings}
        for run in runs
    ]
    (print_json if json else print_table)(rows)
