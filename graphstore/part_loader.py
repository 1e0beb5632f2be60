"""Bringing the graph of a network or an assembly level with its record in the study.

Each part is compared with what the graph holds of it, and only the difference is sent. So a load
may be cut off or repeated at any point, and brings back whatever was deleted.
"""

from itertools import batched, chain
from typing import Any

import numpy as np
import pyarrow as pa

from phylolex.evo import PhylolexError
from phylolex.graphstore.batches import Column, rows_a_batch
from phylolex.graphstore.connection import Graph
from phylolex.graphstore.difference import difference
from phylolex.graphstore.parts import Part, parts_of
from phylolex.graphstore.progress import ProgressBar
from phylolex.graphstore.record import Record
from phylolex.graphstore.writer import Writer

_PAGE = 100_000
_SCALARS = (bool, int, float, str)


class PartLoader:
    """Remembers what it last sent, so that following a growing record costs only the difference."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._sent: dict[tuple[str, int], dict[Part, pa.Table]] = {}  # by id and revision

    def load(self, record: Record, bar: ProgressBar) -> None:
        parts, settings = parts_of(record), description(record)
        writer = Writer(self._graph, record, settings)
        sent, self._sent = self._sent.get((record.id, writer.revision)), {}
        bar.total += sum(map(len, parts.values())) - record.result["edges"]
        leftovers = []
        for part, table in parts.items():
            # Edges are found from their nodes, so each look waits for the parts before it.
            held = sent[part] if sent else look(self._graph, record, part, table.schema)
            new, changed, gone = difference(held, table, part.keys)
            bar.update(len(table) - len(new) - len(changed))
            send(writer, part, part.create, new, bar)
            send(writer, part, part.update, changed, bar)
            leftovers.append((part, gone))
        # A record that is made anew after an interruption starts smaller than its last save.
        for part, gone in reversed(leftovers):
            send(writer, part, part.delete, gone)
        writer.describe(settings | results(record))
        writer.conclude(record)
        if not record.finished:
            self._sent[record.id, writer.revision] = {
                part: table.select([*part.keys, *part.values]) for part, table in parts.items()
            }


def look(graph: Graph, record: Record, part: Part, like: pa.Schema) -> pa.Table:
    """The rows of a part that the graph holds."""
    schema = pa.schema(map(like.field, (*part.keys, *part.values)))
    pages = [schema.empty_table()]
    with graph.session() as session:
        lists = (row[0] for row in session.run(part.look, {record.kind: record.id}))
        for rows in batched(chain.from_iterable(lists), _PAGE, strict=False):
            columns = zip(*rows, strict=True)
            try:
                pages.append(
                    pa.table(list(map(_array, columns, schema.types, strict=True)), schema=schema)
                )
            except pa.ArrowInvalid, pa.ArrowTypeError:
                raise PhylolexError(
                    f"in Neo4j, one of {', '.join(schema.names)} in {record.kind} {record.id} "
                    "was set to a value of another type; remove it, and the rest will load"
                ) from None
    held = pa.concat_tables(pages)
    for key in part.keys:  # what lacks a key is a user's own
        held = held.filter(held[key].is_valid()) if held[key].null_count else held
    return held


def _array(values: tuple[Any, ...], kind: pa.DataType) -> pa.Array:
    if pa.types.is_dictionary(kind):
        return pa.array(values, kind.value_type).dictionary_encode()
    return pa.array(values, kind)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def send(
    writer: Writer, part: Part, statement: str, table: pa.Table, bar: ProgressBar | None = None
) -> None:
    size = rows_a_batch(table)
    for start in range(0, len(table), size):
        batch = table.slice(start, size)
        columns = {name: _plain(batch[name]) for name in batch.column_names}
        first = columns[part.keys[0]].to_numpy()
        starts = [0, *(np.flatnonzero(first[1:] != first[:-1]) + 1).tolist(), len(batch)]
        lists = {name: Column(column.to_pylist()) for name, column in columns.items()}
        writer.write(statement, len(batch), starts=Column(starts), **lists)
        if bar is not None:
            bar.update(len(batch))


def description(record: Record) -> dict[str, Any]:
    """The settings that a node can hold, which are no maps."""
    renamed = {"mutants": "mutants_per_genotype"}
    return {"case_set": record.manifest["case_set"]} | {
        renamed.get(name, name): value
        for name, value in record.manifest["settings"].items()
        if not isinstance(value, dict)
    }


def results(record: Record) -> dict[str, Any]:
    renamed = {"network": "measured_network"}
    return {
        renamed.get(name, name): value
        for name, value in record.result.items()
        if value is None or isinstance(value, _SCALARS)
    }
