"""The `draw` command."""

from pathlib import Path

from phylolex.cli.options import GraphName, StudyFolder
lazy from phylolex import analysis, graphstore


def draw(study: StudyFolder, file: Path, /, *, graph: GraphName = None, nodes: int = 30) -> None:
    """Draw an assembly graph or a mutation network.

    Parameters
    ----------
    file
        A name that ends in .png, .svg or .pdf.
    nodes
        How many of the likeliest communities or commonest phenotypes to show.
    """
    analysis.draw(graphstore.Study(study).graph(graph), file, nodes=nodes)
