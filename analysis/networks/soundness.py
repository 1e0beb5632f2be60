"""Checking saved tables before kernels go on from them. A stranger can forge a checksum."""

import numpy as np
import pyarrow as pa

from phylolex.analysis.networks.spaces import Space
from phylolex.evo import PhylolexError
from phylolex.evo.programs.edits import KINDS
from phylolex.evo.survey import EXAMPLES
from phylolex.graphstore.record import Record
from phylolex.graphstore.tables import NETWORK_EDGES


def require(is_sound: object, table: str) -> None:
    if not is_sound:
        raise PhylolexError(f"its saved table {table} does not fit the rest")


def are_rows(indices: np.ndarray, count: int) -> bool:
    return bool(((indices >= 0) & (indices < count)).all())


def _typed(saved: Record, name: str, /, **types: pa.DataType) -> pa.Table:
    table = saved.table(name)
    require(table.schema == pa.schema(types), name)
    require(not any(column.null_count for column in table.columns), name)
    return table


def columns_of(saved: Record, name: str, /, **types: pa.DataType) -> list[np.ndarray]:
    """Copies of a table's columns, which must be these and have no gaps."""
    return [np.array(column.to_numpy()) for column in _typed(saved, name, **types).columns]


def lists_of(saved: Record, name: str, /, **item: pa.DataType) -> tuple[np.ndarray, np.ndarray]:
    """A table of one column of lists, as all their items, and each one's start with the end."""
    types = {column: pa.large_list(kind) for column, kind in item.items()}
    lists = _typed(saved, name, **types)[0].combine_chunks()
    require(not lists.values.null_count, name)
    return np.array(lists.values.to_numpy()), np.array(lists.offsets.to_numpy())


def sound_phenotypes(network: Record, space: Space) -> pa.Table:
    """The table `phenotypes` of a sampled network whose tables all fit each other."""
    phenotypes = network.table("phenotypes")
    scores, count = phenotypes["scores"].combine_chunks(), len(phenotypes)
    kind = pa.from_numpy_dtype(space.scores(np.zeros((1, space.cases), np.int64)).dtype)
    require(count and scores.type == pa.large_list(kind), "phenotypes")
    require((np.diff(scores.offsets) == space.cases).all(), "phenotypes")
    types = dict(zip(NETWORK_EDGES.names, NETWORK_EDGES.types, strict=True))
    sources, targets, counts, _ = columns_of(network, "edges", **types)
    require(are_rows(sources, count) and are_rows(targets, count) and (counts > 0).all(), "edges")
    require(np.array_equal(np.bincount(sources, counts, count), phenotypes["mutants"]), "edges")
    landscaped = phenotypes["genotypes"].to_numpy()
    genotypes = len(lists_of(network, "genotypes", words=pa.int64())[1]) - 1
    require(are_rows(landscaped, genotypes + 1) and landscaped.sum() == genotypes, "genotypes")
    _check_examples(network, count, genotypes)
    return phenotypes


def _check_examples(network: Record, phenotypes: int, genotypes: int) -> None:
    types = dict.fromkeys(("phenotype", "genotype", "edits"), pa.int32())
    owners, origins, sizes = columns_of(network, "examples", **types)
    require(are_rows(owners, phenotypes) and are_rows(origins, genotypes), "examples")
    held = np.bincount(owners, minlength=phenotypes)
    require((np.diff(owners) >= 0).all() and are_rows(held - 1, EXAMPLES), "examples")
    types = {"kind": pa.int8(), "position": pa.int16(), "length": pa.int16(), "new": pa.int64()}
    kinds, _, lengths, _ = columns_of(network, "edits", **types)
    require((sizes >= 0).all() and sizes.sum() == len(kinds), "examples")
    require(are_rows(kinds, len(KINDS)) and (lengths > 0).all(), "edits")
