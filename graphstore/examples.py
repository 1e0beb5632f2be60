"""A network's example genotypes, each kept as a landscaped genotype and the edits that it took."""

from typing import Self

import numpy as np
import pyarrow as pa

from phylolex.evo.arrays import Indices, Records, with_room
from phylolex.evo.jit import kernel
from phylolex.evo.programs.edits import EDIT, edited
from phylolex.evo.programs.words import Code
from phylolex.evo.survey import EXAMPLES, Survey
from phylolex.graphstore.record import Record

_PLACE = np.dtype(
    [
        ("start", np.int64),  # of its edits
        ("edits", np.int32),
        ("genotype", np.int32),
        ("worth", np.int32),  # 0 for an empty place; most for the first from its genotype
    ],
    align=True,
)
_EDIT_COLUMNS = ("kind", "position", "length", "new")


class Examples:
    def __init__(self) -> None:
        self._genotypes: list[Code] = []
        self._places = np.zeros((0, EXAMPLES), _PLACE)
        self._edits, self._logged = np.zeros(0, EDIT), 0

    @classmethod
    def read(cls, network: Record) -> Self:
        store, examples, edits = cls(), network.table("examples"), network.table("edits")
        genotypes = network.table("genotypes")["words"].combine_chunks()
        words, bounds = genotypes.values.to_numpy().copy(), genotypes.offsets.to_numpy()
        store._genotypes = np.split(words, bounds[1:-1])
        store._edits, store._logged = np.zeros(len(edits), EDIT), len(edits)
        for name in _EDIT_COLUMNS:
            store._edits[name] = edits[name].to_numpy()
        owners, genotype, counts = (column.to_numpy() for column in examples.columns)
        store._places = np.zeros((owners[-1] + 1, EXAMPLES), _PLACE)
        where = owners, np.arange(len(owners)) - owners.searchsorted(owners)
        fields = {"start": counts.cumsum() - counts, "edits": counts, "genotype": genotype}
        for name, column in (fields | {"worth": EXAMPLES}).items():
            store._places[name][where] = column
        return store

    def offer(self, genotype: Code, survey: Survey, rows: Indices, first_open: int) -> None:
        """Keep the better of a survey's examples, for those of its `rows` from `first_open` on."""
        self._places = with_room(self._places, int(rows.max()) + 1)
        self._edits = with_room(self._edits, self._logged + len(survey.edits))
        store = self._places, self._edits, self._logged
        self._logged = _offer(*store, len(self._genotypes), survey, rows, first_open)
        self._genotypes.append(genotype)

    def of(self, phenotype: int) -> list[Code]:
        """The distinct examples of the phenotype in this row."""
        genomes = (
            edited(self._genotypes[genotype], self._edits[start : start + count])
            for start, count, genotype, worth in self._places[phenotype].tolist()
            if worth
        )
        return list({genome.tobytes(): genome for genome in genomes}.values())

    def tables(self) -> dict[str, pa.Table]:
        is_held = self._places["worth"] > 0
        held, owners = self._places[is_held], is_held.nonzero()[0].astype(np.int32)
        counts = held["edits"].copy()
        edits = np.repeat(held["start"] - (counts.cumsum() - counts), counts)
        edits += np.arange(len(edits))
        bounds = np.cumsum([0, *map(len, self._genotypes)])
        words = pa.LargeListArray.from_arrays(bounds, np.concatenate(self._genotypes))
        examples = {"phenotype": owners, "genotype": held["genotype"].copy(), "edits": counts}
        return {
            "genotypes": pa.table({"words": words}),
            "examples": pa.table(examples),
            "edits": pa.table({name: self._edits[name][edits] for name in _EDIT_COLUMNS}),
        }


@kernel
def _offer(
    places: Records,
    log: Records,
    logged: int,
    genotype: int,
    survey: Survey,
    rows: Indices,
    first_open: int,
) -> int:
    end = 0
    for example in survey.examples:
        start, end = end, end + example["edits"]
        row, worth, least = rows[example["phenotype"]], EXAMPLES - example["rank"], 0
        for rival in range(1, EXAMPLES):
            if places[row, rival]["worth"] < places[row, least]["worth"]:
                least = rival
        place = places[row, least]
        if row >= first_open and worth > place["worth"]:
            place["start"], place["edits"] = logged, end - start
            place["genotype"], place["worth"] = genotype, worth
            for edit in range(start, end):
                log[logged] = survey.edits[edit]
                logged += 1
    return logged
