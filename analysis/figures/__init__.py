"""Pictures of assembly graphs and mutation networks."""

import os
from pathlib import Path

from matplotlib.figure import Figure

from phylolex.analysis.figures.assembly_graph import assembly_picture
from phylolex.analysis.figures.layers import render
from phylolex.analysis.figures.mutation_network import network_picture
from phylolex.evo import PhylolexError
from phylolex.graphstore import Assembly, Network

FORMATS = (".png", ".svg", ".pdf")
MAX_NODES = 500


def draw(
    graph: Assembly | Network, file: str | os.PathLike[str] | None = None, *, nodes: int = 30
) -> Figure:
    """A figure of a graph's most important `nodes`, saved as PNG, SVG or PDF if a file is named."""
    if not (isinstance(nodes, int) and 1 <= nodes <= MAX_NODES):
        raise PhylolexError(f"nodes is {nodes!r}, but should be from 1 to {MAX_NODES}")
    if file is not None and Path(file).suffix.lower() not in FORMATS:
        raise PhylolexError(f"{file} should end in one of {', '.join(FORMATS)}")
    if isinstance(graph, Assembly):
        figure = render(assembly_picture(graph, nodes))
    else:
        figure = render(network_picture(graph, nodes))
    if file is not None:
        try:
            figure.savefig(Path(file), bbox_inches="tight")
        except OSError as error:
            raise PhylolexError(f"cannot write {file}: {error.strerror}") from None
    return figure
