"""Landscaping on one core, beside the papers' C++."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import one_core, print_table, timed
from benchmarks.programs import REPEATS, Row, reference_settings, write_generated_cases
from phylolex.analysis import landscape
from phylolex.evo import Program, read_programs, write_programs
from phylolex.graphstore import Study, evolve

MUTANTS = 10_000
SUBSET = 20
"""How many of the genotypes the reference is timed on, as all would take it over half an hour."""


def _evolved(scratch: Path, cases: Path) -> list[Program]:
    settings = {"problem": "median", "cases": cases, "generations": 300, "seed": 1}
    result = evolve(scratch / "evolved", stream=False, neo4j=None, progress=False, **settings)
    run = Study(scratch / "evolved").run(result["run"])
    return [run.program(taxon) for taxon in run.taxa().id]


def _our_rate(study: Path, file: Path, cases: Path, mutants: int) -> float:
    """Mutants a second of CPU time, from reading the file to the saved network."""
    start = time.process_time()
    result = landscape(
        study, from_file=file, problem="median", cases=cases, mutants=mutants, threads=1,
        progress=False,
    )  # fmt: skip
    return float(result["mutants"] / (time.process_time() - start))


def _reference_rate(reference: Path, scratch: Path, file: Path, cases: Path) -> float:
    settings = reference_settings(Row("median", "full", 1, "none", 0), 1, cases)
    settings |= {"MUTATION_ANALYSIS_MODE": 1, "NUM_MUTANTS": MUTANTS}
    settings |= {"FOCAL_GENOTYPES_FPATH": file, "OUTPUT_DIR": scratch / "reference"}
    options = [word for name, value in settings.items() for word in (f"-{name}", value)]
    seconds = timed(reference, *options, cwd=scratch).cpu_seconds
    table = scratch / "reference" / "mutant_analysis.csv"
    return float(landscape(scratch / "theirs", from_file=table)["mutants"] / seconds)


def landscaping(scratch: Path, reference: Path | None, shared: Path | None) -> None:
    """`shared` is a folder with the papers' `cases` and median-genotypes.sgp.gz."""
    cases = shared / "cases" if shared else write_generated_cases(scratch)
    programs = (
        read_programs(shared / "median-genotypes.sgp.gz") if shared else _evolved(scratch, cases)
    )
    subset = [programs[place * len(programs) // SUBSET] for place in range(SUBSET)]

    def rows() -> Iterator[list[str]]:
        theirs = None
        for name, chosen in (("evenly spaced", subset), ("all", programs)):
            write_programs(file := scratch / f"{len(chosen)}.sgp", chosen)
            _our_rate(scratch / "compile", file, cases, mutants=1)
            studies = (scratch / f"{name} {repeat}" for repeat in range(REPEATS))
            ours = statistics.median(_our_rate(study, file, cases, MUTANTS) for study in studies)
            compared = ["-", "-"]
            if theirs:
                compared[1] = f"{ours / theirs:.0f}, to its rate above"
            elif reference:
                theirs = _reference_rate(reference, scratch, file, cases)
                compared = [f"{theirs:,.0f}", f"{ours / theirs:.0f}"]
            yield [f"{len(chosen):,}, {name}", f"{ours:,.0f}", *compared]

    header = ["Median genotypes", "ours, mutants a second", "reference", "ratio"]
    with one_core():
        print_table(f"Landscaping, {MUTANTS:,} mutants a genotype", header, rows())
