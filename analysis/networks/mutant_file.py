"""Reading the table of mutants that the papers' C++ writes when it landscapes."""

import contextlib
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phylolex.evo import table_file

MAX_BYTES = 512 * 2**20
_COLUMNS = ("genotype_id", "is_original", "training_case_scores")
_MUTANT_ID = "mutant_id"
_TRUTHS = frozendict({"1": True, "true": True, "0": False, "false": False})
_SHOWN = 40
_MISSING = -1


class MutantTable(NamedTuple):
    """All is sorted, so the order of the file's rows leaves no trace."""

    scores: np.ndarray  # one distinct phenotype a row
    genotypes: np.ndarray  # each one's row of `scores`
    sources: np.ndarray  # for each mutant, the row of its genotype
    targets: np.ndarray  # and its own
    most_mutants: int  # of any one genotype

    def digest(self) -> str:
        digest = hashlib.sha256(str([part.shape for part in self[:4]]).encode())
        for part in self[:4]:
            digest.update(part.astype("<i4").tobytes())
        return digest.hexdigest()[:16]


def read_mutants(path: Path) -> MutantTable:
    with table_file.text_lines(path, MAX_BYTES) as lines:
        header = _find_header(lines)
        names = [*_COLUMNS, *{_MUTANT_ID} & {*header.names}]
        for name in names:
            if header.names.count(name) > 1:
                raise ValueError(f"line {header.line}: two columns are named {name}")
        return _table(table_file.data_rows(lines, header, list(map(header.names.index, names))))


def _find_header(lines: list[str]) -> table_file.Header:
    for header in table_file.possible_headers(lines, containing="genotype"):
        names = [re.sub("[ -]", "_", name) for name in header.names]
        if set(_COLUMNS) <= set(names):
            return header._replace(names=names)
    raise ValueError(
        f"no row has the column names {', '.join(_COLUMNS)}; a file of programs should end in .sgp"
    )


class _Genotype:
    def __init__(self, line: int) -> None:
        self.line = line
        self.own = _MISSING
        self.mutants: list[int] = []
        self.mutant_ids: set[str] = set()

    def take(self, name: str, flag: str, phenotype: int, mutant_id: list[str]) -> None:
        if (is_original := _truth(flag)) is None:
            raise ValueError(f"is_original is {flag[:_SHOWN]!r}, but should be 1 or 0")
        if is_original:
            if self.own != _MISSING:
                raise ValueError(f"genotype {name} has a second row with is_original 1")
            self.own = phenotype
            return
        if not self.mutant_ids.isdisjoint(mutant_id):
            raise ValueError(f"mutant {mutant_id[0]} of genotype {name} is there twice")
        self.mutant_ids.update(filter(None, mutant_id))
        self.mutants.append(phenotype)


def _table(rows: Iterable[table_file.Row]) -> MutantTable:
    genotypes: dict[str, _Genotype] = {}
    places: dict[str, int] = {}  # in `passes`, by the text, as few are distinct
    passes: list[bytes] = []
    for line, (name, flag, text, *mutant_id) in rows:
        try:
            if not name:
                raise ValueError("genotype_id is empty")
            if text not in places:
                places[text] = len(passes)
                passes.append(_passes(text))
                if len(passes[-1]) != len(passes[0]):
                    sizes = len(passes[-1]), len(passes[0])
                    raise ValueError("it has {} scores, and the first row {}".format(*sizes))
            if name not in genotypes:
                genotypes[name] = _Genotype(line)
            genotypes[name].take(name, flag, places[text], mutant_id)
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
    for name, genotype in genotypes.items():
        if genotype.own == _MISSING:
            raise ValueError(f"line {genotype.line}: genotype {name} has no row with is_original 1")
    sizes_of = [len(genotype.mutants) for genotype in genotypes.values()]
    if not any(sizes_of):
        raise ValueError("it holds no mutants")
    matrix = np.frombuffer(b"".join(passes), np.uint8).reshape(len(passes), -1)
    scores, row_of = np.unique(matrix, axis=0, return_inverse=True)
    own = row_of[[genotype.own for genotype in genotypes.values()]]
    sources = own.repeat(sizes_of)
    targets = row_of[[place for genotype in genotypes.values() for place in genotype.mutants]]
    order = np.lexsort((targets, sources))
    return MutantTable(scores, np.sort(own), sources[order], targets[order], max(sizes_of))


def _passes(text: str) -> bytes:
    cells = re.split(r"\s*[,;|]\s*|\s+", text.removeprefix("[").removesuffix("]").strip())
    truths = list(map(_truth, cells))
    if None in truths:
        odd = cells[truths.index(None)][:_SHOWN]
        raise ValueError(f"training_case_scores has {odd!r}, but should be a list of 1 and 0")
    return bytes(map(bool, truths))


def _truth(cell: str) -> bool | None:
    if (truth := _TRUTHS.get(cell.lower())) is None:
        with contextlib.suppress(ValueError):
            return {0.0: False, 1.0: True}.get(float(cell.replace(",", ".")))
    return truth
