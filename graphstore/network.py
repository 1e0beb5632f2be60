"""A phenotype mutation network in a study."""

lazy import pandas as pd
lazy import pyarrow as pa

from phylolex.graphstore.record import Record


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


def phenotype_names(record: Record) -> pa.Array:
    return names_of(record.table("phenotypes", ["id", "genome"]))


def names_of(phenotypes: pa.Table) -> pa.Array:
    """What users call each of these phenotypes: its genome on NK, and else its id."""
    return phenotypes["id" if phenotypes["genome"].null_count else "genome"].combine_chunks()
