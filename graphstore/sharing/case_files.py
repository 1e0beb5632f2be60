"""The cases or the NK table that a record used, as files that `run` takes."""

import functools
import hashlib
import json
from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.csv as csv

from phylolex.graphstore.record import Record
from phylolex.graphstore.tables import score_matrix


class CaseFiles(NamedTuple):
    options: str
    """What to give `run`, inside the unzipped pack."""
    makers: dict[str, Callable[[], bytes]]
    """By the file's name in the pack. Records with the same cases name the same files."""


def case_files(record: Record) -> CaseFiles | None:
    settings, tables = record.manifest["settings"], record.manifest["tables"]
    settings = settings.get("problem_settings", settings)
    if "nk_sha256" in settings and tables.keys() & {"cases", "genomes"}:
        name = f"{_folder(settings['nk_sha256'])}/nk.csv"
        return CaseFiles(f"--nk {name}", {name: functools.partial(_nk_table, record)})
    if "train_sha256" in settings and "cases" in tables:
        problem = settings["problem"]
        folder = _folder(problem, settings["train_sha256"], settings["test_sha256"])
        makers: dict[str, Callable[[], bytes]] = {
            f"{folder}/{problem}-{which}.json": functools.partial(_json_lines, record, which)
            for which in ("training", "testing")
        }
        return CaseFiles(f"--problem {problem} --cases {folder}", makers)
    return None


def _folder(*identity: str) -> str:
    return f"cases/{hashlib.sha256(' '.join(identity).encode()).hexdigest()[:16]}"


def _json_lines(record: Record, which: str) -> bytes:
    def line(row: dict[str, Any]) -> str:
        inputs = {name: value for name, value in row.items() if name.startswith("input")}
        return json.dumps(inputs | {"output1": row["label"] or row["output"]}) + "\n"

    cases = record.table("cases")
    return "".join(map(line, cases.filter(pc.equal(cases["set"], which)).to_pylist())).encode()


def _nk_table(record: Record) -> bytes:
    if "cases" in record.manifest["tables"]:
        sites = record.table("cases").drop_columns("genome").columns
    else:
        rows = record.table("genomes")["phenotype"].to_numpy()
        sites = list(score_matrix(record.table("phenotypes", ["scores"])).T[:, rows].copy())
    genomes = [f"{genome:0{len(sites)}b}" for genome in range(2 ** len(sites))]
    columns = {"genome": genomes} | {f"score_{site}": scores for site, scores in enumerate(sites)}
    csv.write_csv(pa.table(columns), sink := pa.BufferOutputStream())
    return bytes(sink.getvalue())
