"""Deleting records from a study and from its graph."""

from collections.abc import Sequence

from phylolex.graphstore import server
from phylolex.graphstore.address import own_server
from phylolex.graphstore.record import Record
from phylolex.graphstore.sharing.deleting import check_deletable, delete_records
from phylolex.graphstore.study import Study, StudyPath
lazy from phylolex.graphstore.connection import connect
lazy from phylolex.graphstore.mirror import Mirror
lazy from phylolex.graphstore.removal import remove


def delete(study: StudyPath, records: Sequence[Record], *, neo4j: str | None = None) -> None:
    """Delete the records, with their notes, from the study and from its private server.

    They leave a shared server only if `neo4j` names it; `NEO4J_URI` is not enough.
    """
    source = Study(study)
    check_deletable(source, records)
    if address := neo4j and own_server(neo4j):
        with connect(address) as graph:
            for record in records:
                remove(graph, record.kind, record.id)
    home = server.home_of(source)
    if home.path.exists():  # a stopped server forgets them when it is next used
        home.deletions.mkdir(exist_ok=True)
        for record in records:
            (home.deletions / f"{record.kind}-{record.id}").touch()
    delete_records(source, records)
    if home.running():
        with Mirror.open(source, None, progress=False):
            pass
