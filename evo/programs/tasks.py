"""Putting a task together from a problem's name, its files and the generator."""

import logging
import re
from pathlib import Path

from phylolex.evo.errors import PhylolexError
from phylolex.evo.programs.benchmarks import BENCHMARKS, Benchmark
from phylolex.evo.programs.case_file import CaseFile, read_cases
from phylolex.evo.programs.cases import SUBMIT_INTEGER, SUBMIT_NUMBER, Cases, Task

TABLE = "table"

log = logging.getLogger(__name__)


def make_task(
    problem: str,
    *,
    train: Path | None = None,
    test: Path | None = None,
    cases: Path | None = None,
    case_seed: int = 0,
) -> tuple[Task, dict[str, str]]:
    """The task, and the names of the files that were read, under "train" and "test".

    `cases` is a folder with PROBLEM-training.json and PROBLEM-testing.json, which `train` and
    `test` override. A built-in problem generates a set for which no file is named.
    """
    if cases:
        train = train or _file_in(cases, problem, "training")
        test = test or _file_in(cases, problem, "testing")
    if problem == TABLE:
        task = _table_task(train, test)
    elif problem in BENCHMARKS:
        task = _benchmark_task(BENCHMARKS[problem], train, test, case_seed)
    else:
        raise PhylolexError(f"{problem!r} is not one of {', '.join([*BENCHMARKS, TABLE])}")
    return task, {key: path.name for key, path in (("train", train), ("test", test)) if path}


def _file_in(folder: Path, problem: str, use: str) -> Path:
    # In the papers' repository, three of the sets that they used go by the longer name.
    plain, authors = (folder / f"{problem}{kind}-{use}.json" for kind in ("", "-imbalanced"))
    return authors if authors.exists() and not plain.exists() else plain


def _benchmark_task(benchmark: Benchmark, train: Path | None, test: Path | None, seed: int) -> Task:
    training, testing = benchmark.generate(seed)
    training_file = None
    if train:
        training_file = _read_and_compare(train, benchmark, None)
        training = training_file.cases
    if test:
        testing = _read_and_compare(test, benchmark, training_file).cases
    return Task(benchmark.name, training, testing, benchmark.submissions)


def _read_and_compare(path: Path, benchmark: Benchmark, training: CaseFile | None) -> CaseFile:
    file = read_cases(path, benchmark, training)
    cases = zip(file.lines, file.cases.inputs.tolist(), file.cases.outputs, strict=True)
    if differing := [line for line, inputs, output in cases if output != benchmark.answer(*inputs)]:
        log.warning(
            "%s: %d of %d outputs differ from the definition of %s, first on line %d;"
            " using the file's",
            *(path, len(differing), len(file.lines), benchmark.name, differing[0]),
        )
    return file


def _table_task(train: Path | None, test: Path | None) -> Task:
    if not train:
        raise PhylolexError(f"the problem {TABLE} needs a training file")
    training = read_cases(train)
    testing = read_cases(test, training=training) if test else training
    return Task(TABLE, training.cases, testing.cases, _table_submissions(training.cases))


def _table_submissions(training: Cases) -> frozendict[str, str | None]:
    labels = sorted({output for output in training.outputs if isinstance(output, str)})
    if not labels:
        return frozendict({SUBMIT_NUMBER: None})
    names = ["Submit" + _camel_case(label) for label in labels]
    with_reserved = [*names, "Submit", SUBMIT_NUMBER, SUBMIT_INTEGER]
    if len({name.lower() for name in with_reserved}) < len(with_reserved):
        names = [f"SubmitLabel{n + 1}" for n in range(len(labels))]
    return frozendict(zip(names, labels, strict=True))


def _camel_case(label: str) -> str:
    words = (re.sub("[^A-Za-z0-9]", "", word) for word in re.split(r"[\W_]", label))
    return "".join(word[:1].upper() + word[1:] for word in words)
