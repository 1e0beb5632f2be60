"""Checking a study: its files, its graph in Neo4j, and that its seeds give its runs."""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

from phylolex.evo import PhylolexError
from phylolex.graphstore import server
from phylolex.graphstore.address import own_server
from phylolex.graphstore.network import Network
from phylolex.graphstore.pending import PENDING
from phylolex.graphstore.record import MANIFEST, Record
from phylolex.graphstore.sharing.checks import faults
from phylolex.graphstore.sharing.choosing import Names, chosen_records, unsaved_records
from phylolex.graphstore.study import Run, Study, StudyPath
lazy from phylolex.graphstore.connection import Graph, connect
lazy from phylolex.graphstore.graph_check import graph_state
lazy from phylolex.graphstore.replay import replay_differences
lazy from phylolex.graphstore.sharing.unpacking import import_packs


def verify(
    study: StudyPath,
    *,
    run: Names = (),
    network: Names = (),
    assembly: Names = (),
    replay: bool = False,
    neo4j: str | None = None,
    progress: bool = True,
) -> list[dict[str, Any]]:
    """For each chosen record, or all: whether it is `ok`, its `faults`, and its state in `neo4j`.

    It changes nothing. With `replay`, each run of ours is run again from its seed and compared.
    """
    if Path(study).is_file():
        # Importing names what is wrong with a pack.
        with tempfile.TemporaryDirectory() as scratch:
            import_packs(Path(scratch), [Path(study)])
            records = chosen_records(scratch, run, network, assembly)
            return [_verdict(record, None, replay, progress) for record in records]
    source, address = Study(study), own_server(neo4j)
    records = chosen_records(source, run, network, assembly)
    if not (run or network or assembly):
        records += filter(_has_lost_its_manifest, unsaved_records(source))
    if address is None and server.home_of(source).password_file.exists():
        address = server.ensure_running(source)
    with connect(address) if address else contextlib.nullcontext() as graph:
        return [_verdict(record, graph, replay, progress) for record in records]


def _has_lost_its_manifest(record: Record) -> bool:
    """A writer that was killed before its first manifest leaves signs of its work."""
    return not ((record.folder / PENDING).exists() or any(record.folder.glob(".owner*")))


def _verdict(record: Record, graph: Graph | None, replay: bool, progress: bool) -> dict[str, Any]:
    found, state, replayed = faults(record), "not loaded", False
    name = f"{record.kind} {record.id}"
    if found:
        state = "not checked"
    else:
        if "checksum" not in record.manifest:
            found.append(f"{record.folder / MANIFEST} has no checksum, so it cannot be checked")
        present = Study(record.folder.parents[1]).ids(Network) if record.needs() else []
        found += [f"{name} lacks network {each}" for each in record.needs() if each not in present]
        if graph:
            state, differences = record.read_latest(lambda latest: graph_state(graph, latest))
            found += [f"{name} in Neo4j: {each}" for each in differences]
        if replay and isinstance(record, Run) and not record.is_imported:
            replayed = True
            found += [f"{name}, run again: {each}" for each in _replayed(record, progress)]
    row = {"kind": record.kind, "id": record.id, "ok": not found}
    row["finished"] = None if record.fault else record.finished
    return row | {"neo4j": state, "replayed": replayed, "faults": found}


def _replayed(run: Run, progress: bool) -> list[str]:
    try:
        return run.read_latest(lambda latest: replay_differences(latest, progress=progress))
    except PhylolexError as error:
        return [str(error)]
