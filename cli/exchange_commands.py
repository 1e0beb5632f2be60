"""The commands that read and write other tools' files."""

from pathlib import Path
from typing import Literal

from phylolex.cli.options import AsJson, GraphName, StudyFolder
from phylolex.cli.output import print_json, print_table
lazy from phylolex import graphstore

_SHOWN = ("taxa", "roots", "leaves", "max_depth", "living_from")


def export(
    study: StudyFolder, file: Path, /, *, graph: GraphName = None, json: AsJson = False
) -> None:
    """Write an assembly graph or a mutation network for other tools.

    Parameters
    ----------
    file
        A name that ends in .graphml.
    """
    record = graphstore.Study(study).graph(graph)
    graphstore.export(record, file)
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
        The column of scores. By default score, or else fitness.
    phenotype
        The column of phenotypes. By default phenotype.
    history
        Whether the files have all taxa that ever lived, or only the living and their ancestors.
    label
        A name for the run. By default the file's.
    """
    runs = graphstore.import_files(
        study,
        *files,
        split=split or (),
        score=score,
        phenotype=phenotype,
        history=history,
        label=label,
    )
    rows = [
        {"run": run.id, "label": run.label}
        | {name: run.result[name] for name in _SHOWN}
        | {"history": run.history}
        | (
            {name: run.manifest["settings"].get(name) for name in ("source", "tree")}
            if json
            else {}
        )
        for run in runs
    ]
    (print_json if json else print_table)(rows)
