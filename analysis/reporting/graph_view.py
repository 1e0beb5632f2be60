"""An assembly graph as shapes for the page's own SVG, and what a click on each community shows."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phylolex.analysis.communities.wording import chance
from phylolex.analysis.figures.assembly_graph import picture_of
from phylolex.analysis.figures.layers import STYLES, Arrow, label_places
from phylolex.analysis.figures.layout import LINE, Node, lay_out
from phylolex.analysis.reporting.cells import Cell, Table, cell, setting_texts, table_of
from phylolex.evo.arrays import Floats
from phylolex.graphstore import Assembly
from phylolex.graphstore.assembly import community_label
from phylolex.graphstore.network import phenotype_names

EXPLORED, EDGES_LISTED, MEMBERS_LISTED = 100, 10, 100
_POINTS_AN_INCH = 72

type Row = dict[str, Any]


class Box(NamedTuple):
    node: Node
    centre: Floats
    size: Floats
    community: Row
    scores: dict[int | str, float]  # of the members that are listed
    leaving: Edges
    arriving: Edges

    @property
    def facts(self) -> dict[str, Cell]:
        own = self.community
        marks = ["start"] * (own["id"] == 0) + ["solution"] * own["solution"]
        ends = own["end_probability"]
        return {
            "status": Cell(", ".join([own["status"], *marks])),
            "hitting probability": Cell(chance(hits := own["hitting_probability"]), hits),
            "chance of ending here or in its cycles": cell(None)
            if ends is None
            else Cell(chance(ends), ends),
            "PageRank": cell(own["pagerank"]),
            "edges from the start": cell(own["distance"]),
        }


class Edges(NamedTuple):
    total: int
    likeliest: list[Row]


class Line(NamedTuple):
    arrow: Arrow
    path: str
    label_place: Floats


class GraphView:
    """Lengths are points, from the top left."""

    line_height, styles = LINE * _POINTS_AN_INCH, STYLES

    def __init__(self, assembly: Assembly) -> None:
        self.assembly = assembly
        settings = assembly.manifest.get("problem_settings", {}) | assembly.manifest["settings"]
        self.settings = {"graph": assembly.id} | setting_texts(settings)
        communities, edges = assembly.named("communities"), assembly.named("edges")
        picture = picture_of(assembly, communities, edges, EXPLORED)
        layout = lay_out(picture.nodes, [arrow[:2] for arrow in picture.arrows])
        self.size = layout.size * _POINTS_AN_INCH

        def on_page(inches: Floats) -> Floats:
            top = layout.size[1] - layout.rise / 2
            return np.round((inches - (0, top)) * (_POINTS_AN_INCH, -_POINTS_AN_INCH), 1)

        places = label_places(picture.arrows, layout.curves)
        self.lines = [
            Line(arrow, _path(on_page(curve)), on_page(place))
            for arrow, curve, place in zip(picture.arrows, layout.curves, places, strict=True)
        ]
        shown, hits = list(picture.nodes), communities["hitting_probability"].to_numpy()
        leaving, arriving = (_edges_at(end, shown, edges, hits) for end in ("source", "target"))
        rows = communities.take(shown).to_pylist()
        scores = _scores(assembly, [name for row in rows for name in row["members"]])
        self.boxes = {
            number: Box(
                picture.nodes[number],
                on_page(layout.centres[number]),
                np.round(layout.boxes[number] * _POINTS_AN_INCH, 1),
                row,
                {name: scores[name] for name in row["members"][:MEMBERS_LISTED]},
                leaving[number],
                arriving[number],
            )
            for number, row in zip(shown, rows, strict=True)
        }

    def table(self) -> Table:
        boxes = sorted(self.boxes.values(), key=lambda box: -box.community["hitting_probability"])
        records = [
            {
                "id": Cell(
                    f"#{(own := box.community)['id']}", own["id"], f"#community-{own['id']}"
                ),
                "members": community_label(own["members"]),
            }
            | box.facts
            for box in boxes
        ]
        return table_of("communities", records)


def _path(curve: Floats) -> str:
    first, *others = (f"{x:g},{y:g}" for x, y in curve)
    return f"M{first}C{' '.join(others)}"


def _scores(assembly: Assembly, names: list[int | str]) -> dict[int | str, float]:
    phenotypes = assembly.table("phenotypes")
    known = phenotype_names(assembly)
    places = pc.index_in(pa.array(names, known.type), value_set=known)
    return dict(zip(names, phenotypes["score"].take(places).to_pylist(), strict=True))


def _edges_at(end: str, shown: list[int], edges: pa.Table, hits: Floats) -> dict[int, Edges]:
    """For each shown community, the edges with this end at it that walks take most."""
    near = edges.filter(np.isin(edges[end].to_numpy(), shown))
    shares, ends = near["probability"].to_numpy(), near[end].to_numpy()
    order = np.lexsort((-shares, -hits[near["source"].to_numpy()] * shares, ends))
    firsts, lasts = (ends[order].searchsorted(shown, side) for side in ("left", "right"))
    return {
        number: Edges(int(last - first), near.take(order[first:last][:EDGES_LISTED]).to_pylist())
        for number, first, last in zip(shown, firsts, lasts, strict=True)
    }
