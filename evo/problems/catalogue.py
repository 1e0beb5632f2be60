"""From a problem's name and settings to the problem."""

import hashlib
from typing import Any

import numpy as np

from phylolex.evo.errors import PhylolexError
from phylolex.evo.problems import Problem, nk, sites
from phylolex.evo.problems.diagnostics import Diagnostic
from phylolex.evo.problems.nk_file import read_landscape
from phylolex.evo.settings import MAX_NK_ENTRIES, MAX_SCORES


def make_problem(settings: dict[str, Any]) -> tuple[Problem, dict[str, Any]]:
    """The problem, and the settings to record for it: a file's name and digest, not its path."""
    population, mutation_rate = settings["population"], settings["mutation_rate"]
    if settings["problem"] != "nk":
        _check_size(population, settings["traits"])
        return Diagnostic(settings["problem"], settings["traits"], population, mutation_rate), {}
    if "nk" in settings:
        tables = nk.tables_of(read_landscape(settings["nk"]))
        digest = hashlib.sha256(tables.astype("<f8").tobytes()).hexdigest()
        learnt = {"nk": settings["nk"].name, "nk_sha256": digest, "n": len(tables)}
    else:
        n, k = settings["n"], settings["k"]
        if k >= n:
            raise PhylolexError(f"k is {k}, but should be from 0 to n - 1, which is {n - 1}")
        if n << (k + 1) > MAX_NK_ENTRIES:
            raise PhylolexError(f"n x 2^(k+1) is over the limit of {MAX_NK_ENTRIES:,}")
        tables, learnt = nk.random_tables(n, k, settings["landscape_seed"]), {}
    _check_size(population, len(tables))
    return nk.NK(tables, population, mutation_rate), learnt


def _check_size(population: int, cases: int) -> None:
    if population * cases > MAX_SCORES:
        raise PhylolexError(f"population x cases is over the limit of {MAX_SCORES:,}")


def rebuild_genome(settings: dict[str, Any], mutations: dict[str, np.ndarray]) -> np.ndarray:
    """The genome at the end of a lineage, from a run's recorded settings and those mutations."""
    if settings["problem"] == "nk":
        return sites.rebuild(settings["n"], mutations).astype(np.uint8)
    return sites.rebuild(settings["traits"], mutations)
