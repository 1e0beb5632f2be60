"""Writing a phylogeny or a graph for other tools."""

import contextlib
import functools
import gzip
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, cast

from phylolex.evo import PhylolexError
from phylolex.graphstore.assembly import Assembly
from phylolex.graphstore.exchange.formats import format_of, is_gzipped
from phylolex.graphstore.network import Network
from phylolex.graphstore.replacing import replacing
from phylolex.graphstore.study import Run, tree_of
lazy from phylolex.graphstore.exchange import graphs, writers
lazy from phylolex.graphstore.exchange.portable import portable_table
lazy from phylolex.graphstore.tree import Tree


def export(thing: Run | Tree | Assembly | Network, file: str | os.PathLike[str]) -> None:
    """Write in the format that the file's ending names. If that fails, the file is as it was.

    A phylogeny can be .csv, .tsv, .json, .nwk, .graphml or .parquet, and a mutation network or an
    assembly graph .graphml. Text is gzipped if .gz follows.
    """
    path = Path(file)
    kind = format_of(path)
    if isinstance(thing, Assembly | Network):
        if kind != "graphml":
            raise PhylolexError(f"{file} should end in .graphml")
        with _writing(path) as stream:
            graphs.write_graphml(stream, thing)
        return
    by_format: dict[str | None, Callable[..., None] | None] = {
        "csv": writers.write_csv,
        "tsv": functools.partial(writers.write_csv, separator="\t"),
        "json": writers.write_json,
        "newick": writers.write_newick,
        "graphml": writers.write_graphml,
        "parquet": None if is_gzipped(path) else writers.write_parquet,
    }
    if (write := by_format.get(kind)) is None:
        raise PhylolexError(
            f"{file} should end in .parquet, or in .csv, .tsv, .json, .nwk or .graphml, "
            "with or without .gz"
        )
    tree = tree_of(thing)
    table = portable_table(thing, tree)
    with _writing(path) as stream:
        write(stream, table, tree)


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[BinaryIO]:
    with replacing(path) as file:
        if is_gzipped(path):
            with gzip.GzipFile("", "wb", compresslevel=2, fileobj=file, mtime=0) as packed:
                yield cast(BinaryIO, packed)
        else:
            yield file
