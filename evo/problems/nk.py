"""NK landscapes (Kauffman and Levin 1987), with each site as one case."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phylolex.evo.arrays import Floats, Indices
from phylolex.evo.jit import kernel
from phylolex.evo.lanes import lane_matrix
from phylolex.evo.problems.sites import SiteProblem


class NK(SiteProblem):
    """Site i scores `tables[i, j]`, where j is bits i to i+K read as a number, wrapping round."""

    has_bits = True
    not_state = ("tables",)

    def __init__(self, tables: Floats, population: int, mutation_rate: float) -> None:
        super().__init__(len(tables), population, mutation_rate)
        self.tables = tables
        self.worst_score = min(0.0, float(tables.min()))
        self.traits = lane_matrix(len(self.genes), self.cases)
        self.spans[:, 1] = self.cases

    def express(self, slots: Indices) -> None:
        _look_up(self.tables, self.genes, slots, self.traits)


class ListedNK(NK):
    """A landscape from a file, which a record must keep, as no setting can make it again."""

    def case_columns(self) -> dict[str, np.ndarray]:
        scores = all_scores(self.tables)
        sites = {f"score_{site}": column for site, column in enumerate(scores.T.copy())}
        return {"genome": np.arange(len(scores))} | sites


def listed_scores(columns: Mapping[str, Any]) -> Floats:
    """The scores by genome and site, from what `ListedNK.case_columns` gave."""
    return np.column_stack([column for name, column in columns.items() if name != "genome"])


def bits_of(genomes: np.ndarray, n: int) -> np.ndarray:
    """The genomes with these ids, one a row."""
    bytes_ = genomes.astype(">u8").view(np.uint8).reshape(-1, 8)
    return np.unpackbits(bytes_, axis=1)[:, 64 - n :]


def scores_of(tables: Floats, genomes: np.ndarray) -> Floats:
    """The scores of these rows of bits."""
    scores = np.empty(genomes.shape)
    _look_up(tables, genomes.astype(float), np.arange(len(genomes), dtype=np.int32), scores)
    return scores


def all_scores(tables: Floats) -> Floats:
    return scores_of(tables, bits_of(np.arange(2 ** len(tables)), len(tables)))


def random_tables(n: int, k: int, seed: int) -> Floats:
    # numpy promises that a bit generator's raw words never change; `Generator` has no such promise.
    words = np.random.SFC64(seed).random_raw((n, 2 << k))
    return (words >> np.uint64(11)) * 2.0**-53


def tables_of(scores: Floats) -> Floats:
    """Site tables, with K = N - 1, for a landscape given as one row of scores a genome."""
    genomes, n = scores.shape
    genome = np.arange(genomes)
    tables = np.empty((n, genomes))
    for site in range(n):
        read_from_site = (genome << site | genome >> (n - site)) % genomes
        tables[site, read_from_site] = scores[:, site]
    return tables


@kernel
def _look_up(tables: Floats, genes: Floats, slots: Indices, traits: Floats) -> None:
    n, entries = tables.shape
    for slot in slots:
        entry = ahead = 0
        while 2 << ahead < entries:
            entry = entry << 1 | int(genes[slot, ahead])
            ahead += 1
        for site in range(n):
            entry = (entry << 1 | int(genes[slot, ahead])) & (entries - 1)
            ahead = ahead + 1 if ahead + 1 < n else 0
            traits[slot, site] = tables[site, entry]
