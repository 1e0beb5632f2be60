"""The phenotypes that an assembly graph starts from."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phylolex.evo import PhylolexError
from phylolex.evo.arrays import Indices
from phylolex.graphstore.network import Network
from phylolex.graphstore.tables import score_matrix

type Start = int | str | Iterable[int | str] | None


def start_rows(network: Network, start: Start) -> Indices:
    """The network's rows for these names, in order. One text may hold several, with commas."""
    phenotypes = network.table("phenotypes", ["id", "scores", "genome"])
    scores = score_matrix(phenotypes)
    if start is None:
        is_nk = network.manifest["settings"]["problem"] == "nk"
        # On NK the first row is genome 0, from which every run descends.
        rows = np.zeros(1) if is_nk else np.flatnonzero(~scores.any(axis=1))
        if not len(rows):
            raise PhylolexError(
                f"network {network.id} has no phenotype that fails every case; give --start"
            )
        return rows.astype(np.int32)
    given = start if isinstance(start, Iterable) and not isinstance(start, str) else [start]
    names = [name for text in given for name in re.findall(r"[^\s,{}\[\]]+", str(text))]
    if not names:
        raise PhylolexError("start names no phenotype")
    return np.unique([_row(phenotypes, scores, name) for name in names]).astype(np.int32)


def _row(phenotypes: pa.Table, scores: np.ndarray, name: str) -> int:
    is_bits = re.fullmatch(f"[01]{{{scores.shape[1]}}}", name)
    if not phenotypes["genome"].null_count:
        # N binary digits that are read as a decimal number never name another genome of N bits.
        genome = int(name, 2) if is_bits else int(name) if re.fullmatch("[0-9]{1,19}", name) else -1
        matches = phenotypes["genome"].to_numpy() == genome
        form = "the id or the bits of a genome; of genomes with equal scores, the lowest"
    else:
        matches = pc.starts_with(phenotypes["id"], name.lower()).to_numpy()
        if is_bits and (same := (scores == list(map(int, name))).all(axis=1)).any():
            matches = same
        form = "the start of a phenotype's id, or its passes as a string of 0 and 1"
    if (count := matches.sum()) != 1:
        raise PhylolexError(f"start {name!r} fits {count} of the network's phenotypes; give {form}")
    return int(matches.argmax())
