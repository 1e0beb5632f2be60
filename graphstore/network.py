"""A phenotype mutation network in a study."""

lazy import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from phylolex.evo import PhylolexError
from phylolex.graphstore.record import Record
lazy from phylolex.evo.problems.nk import bits_of
lazy from phylolex.evo.programs.program import Program
lazy from phylolex.evo.programs.words import Language
lazy from phylolex.evo.survey import EXAMPLES
lazy from phylolex.graphstore.examples import Examples


class Network(Record):
    kind, plural = "network", "networks"

    def phenotypes(self) -> pd.DataFrame:
        frame: pd.DataFrame = self.table("phenotypes").to_pandas()
        return frame.astype({"genome": "Int64"})

    def edges(self) -> pd.DataFrame:
        """With the phenotypes by name."""
        edges, names = self.table("edges"), phenotype_names(self)
        frame: pd.DataFrame = edges.to_pandas()
        ends = {end: names.take(edges[end]).to_pandas() for end in ("source", "target")}
        return frame.assign(**ends)

    def examples(self, name: str | int) -> list[Program] | list[np.ndarray]:
        """Up to three genotypes of a phenotype, named by its NK genome or the start of its id."""
        row, settings = self._row(name), self.manifest["settings"]
        if settings["source"] == "table":
            raise PhylolexError(f"network {self.id} is from a table, which holds no genotypes")
        if settings["source"] == "nk":
            genomes = np.flatnonzero(self.table("genomes")["phenotype"].to_numpy() == row)
            return list(bits_of(genomes[:EXAMPLES], settings["problem_settings"]["n"]))
        found = Examples.read(self).of(row)
        if settings["problem"] == "nk":
            return [bits.astype(np.uint8) for bits in found]
        language = Language(settings["problem_settings"]["operations"])
        return [Program(language.decode(code), place) for place, code in enumerate(found)]

    def _row(self, name: str | int) -> int:
        phenotypes, text = self.table("phenotypes", ["id", "genome"]), str(name).lower()
        matches = pc.equal(names_of(phenotypes).cast(pa.string()), text).to_numpy(False)
        has_genomes = not phenotypes["genome"].null_count
        if not matches.any() and not (has_genomes and text.isdigit()):
            matches = pc.starts_with(phenotypes["id"], text).to_numpy()
        if (count := matches.sum()) != 1:
            form = "a genome's id, or " * has_genomes + "the start of a phenotype's id"
            raise PhylolexError(f"{name!r} fits {count} of the network's phenotypes; give {form}")
        return int(matches.argmax())


def phenotype_names(record: Record) -> pa.Array:
    return names_of(record.table("phenotypes", ["id", "genome"]))


def names_of(phenotypes: pa.Table) -> pa.Array:
    """What users call each of these phenotypes: its genome on NK, and else its id."""
    return phenotypes["id" if phenotypes["genome"].null_count else "genome"].combine_chunks()
