"""A colour for each taxon, from any of its properties, and the key that explains them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.patches import Patch

from phylolex.analysis.figures.page import number_ticks, plain, side_legend
from phylolex.analysis.figures.subject import Subject
from phylolex.evo import PhylolexError

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
DISTINCT = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
BLUE, VERMILION = DISTINCT[0], DISTINCT[5]
MISSING, OTHER = "#c8c8c8", "#6b6b6b"
# Its yellow end would not show as thin lines on white.
SCALE = ListedColormap(colormaps["plasma"](np.linspace(0, 0.85, 256))).with_extremes(bad=MISSING)


def rgba(*colours: str) -> np.ndarray:
    return np.asarray(np.rint(to_rgba_array(colours) * 255), np.uint8)


class Colouring(NamedTuple):
    name: str
    palette: np.ndarray  # a row of red, green, blue and alpha bytes for each code
    codes: np.ndarray  # by taxon
    entries: list[tuple[str, str]]  # the legend's colours and labels
    scale: Normalize | None = None
    is_whole: bool = False

    def explain(self, axes: list[Axes]) -> dict[str, Artist]:
        """Add the key beside these axes. Gives what is left for the figure's own legend."""
        patches: list[tuple[Artist, str]] = [
            (Patch(color=colour), label) for colour, label in self.entries
        ]
        if self.scale is None:
            side_legend(axes[-1], self.name, patches)
            return {}
        colours = ScalarMappable(self.scale, SCALE)
        bar = axes[-1].figure.colorbar(colours, ax=axes, shrink=0.6, aspect=25, pad=0.02)
        bar.set_label(self.name)
        number_ticks(bar.ax.yaxis, whole=self.is_whole)
        return {label: patch for patch, label in patches}


def colouring(subject: Subject, name: str) -> Colouring:
    tree = subject.tree
    properties = {"living": pa.chunked_array([tree.living])} | {
        known: column
        for known, column in zip(tree.taxa.column_names, tree.taxa.columns, strict=True)
        if column.null_count < len(column)
    }
    if name not in properties:
        known = ", ".join(plain(known, 60) for known in sorted(properties))
        raise PhylolexError(f"no taxon has a value of {name!r}; colour by one of {known}")
    column = properties[name]
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        numbers = tree.numbers(name)
        if len(np.unique(numbers[np.isfinite(numbers)])) > 1:
            return _by_number(subject.property_label(name), numbers)
    return _by_category(f"{subject.property_label(name)} ({subject.units})", column, tree.ids)


def _by_number(name: str, numbers: np.ndarray) -> Colouring:
    is_finite = np.isfinite(numbers)
    finite = numbers[is_finite]
    scale = Normalize(finite.min(), finite.max())
    codes = np.full(len(numbers), SCALE.N)
    codes[is_finite] = np.minimum(np.asarray(scale(finite)) * SCALE.N, SCALE.N - 1)
    palette = np.concatenate([SCALE(np.arange(SCALE.N), bytes=True), rgba(MISSING)])
    absence = "missing or infinite" if np.isinf(numbers).any() else "missing"
    entries = [] if is_finite.all() else [(MISSING, absence)]
    return Colouring(name, palette, codes, entries, scale, bool((finite % 1 == 0).all()))


def _by_category(name: str, column: pa.ChunkedArray, ids: np.ndarray) -> Colouring:
    if pa.types.is_nested(column.type):
        texts = [None if value is None else str(value) for value in column.to_pylist()]
        column = pa.chunked_array([texts], pa.large_string())
    encoded = column.combine_chunks().dictionary_encode()
    values = encoded.dictionary
    places = encoded.indices.fill_null(len(values)).to_numpy()
    counts = np.bincount(places, minlength=len(values) + 1)
    commonest = np.argsort(-counts[:-1], kind="stable")[: len(DISTINCT)]
    code_of = np.full(len(values) + 1, len(commonest))
    code_of[commonest], code_of[-1] = np.arange(len(commonest)), len(commonest) + 1
    codes, colours = code_of[places], [*DISTINCT[: len(commonest)], OTHER, MISSING]
    labels = list(map(plain, values.take(commonest).to_pylist()))
    if len(set(labels)) < len(labels):  # long values that differ only where they are cut
        labels = [f"that of taxon {ids[(places == place).argmax()]}" for place in commonest]
    labels += [f"{len(values) - len(commonest):,} more", "missing"]
    entries = [
        (colour, f"{label} ({count:,})")
        for colour, label, count in zip(colours, labels, np.bincount(codes), strict=False)
        if count
    ]
    return Colouring(name, rgba(*colours), codes, entries)
