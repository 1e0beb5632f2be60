"""What the mutants of one genotype come to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phylolex.evo.arrays import Records

EXAMPLES = 3
"""The most genotypes that are kept of a phenotype."""
EXAMPLE = np.dtype(
    [
        ("phenotype", np.int32),  # a row of the survey's
        ("rank", np.int32),  # how many of the survey's examples of that phenotype come before it
        ("edits", np.int32),  # how many of them lead from the genotype to this example
    ]
)


class Survey(NamedTuple):
    phenotypes: NDArray[np.int64]  # as rows of words; the first is the genotype's own
    counts: NDArray[np.int64]  # mutants, by phenotype
    examples: Records
    edits: Records  # in the examples' order
