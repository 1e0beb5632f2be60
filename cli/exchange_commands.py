"""The commands that read and write other tools' files."""

from pathlib import Path

from phylolex.cli.options import AsJson, GraphName, StudyFolder
from phylolex.cli.output import print_json
lazy from phylolex import graphstore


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


def import_(study: StudyFolder, /, *files: Path) -> None:
    """Add other tools' phylogenies to a study."""
