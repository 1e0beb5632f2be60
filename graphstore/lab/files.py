"""A record's own files on a server, so that a pull gives back exactly what was pushed.

They are `RecordFile` nodes of a few megabytes, with ids of the form DIGEST/NAME/PART. A record's
node names the digest of a whole set in `pushed`, once all of the set is there.
"""

from collections.abc import Iterator
from itertools import count

from phylolex.graphstore.connection import Graph
from phylolex.graphstore.record import MANIFEST, Record
from phylolex.graphstore.writer import OvertakenError

PART_BYTES = 4_000_000
_STARTING_WITH = """
MATCH (f:RecordFile {owner: $id}) USING INDEX SEEK f:RecordFile(owner, id)
WHERE f.id STARTS WITH $prefix"""
# Setting a property locks the record's node, so pushes of one record take turns.
_LOCKED = "MATCH (r:LABEL {id: $id}) SET r.id = r.id WITH r"
_PUT = f"{_LOCKED} MERGE (f:RecordFile {{owner: $id, id: $part}}) SET f.bytes = $bytes"
_PUBLISH = f"""{_LOCKED}
CALL () {{ {_STARTING_WITH} RETURN count(f) AS parts }}
WITH r WHERE parts = $parts AND coalesce(r.pushed, '') IN [$replaced, $digest]
SET r.pushed = $digest
WITH r CALL () {{
  MATCH (f:RecordFile {{owner: $id}}) USING INDEX SEEK f:RecordFile(owner, id)
  WHERE f.id IS NOT NULL AND NOT f.id STARTS WITH $prefix DETACH DELETE f
}}
RETURN r.id"""
_IS_CURRENT = "MATCH (r:Run|Network|Assembly {id: $id, pushed: $digest}) RETURN r.id"
_GET = """
MATCH (f:RecordFile {owner: $id, id: $part}) USING INDEX SEEK f:RecordFile(owner, id)
RETURN f.bytes"""


class _Bytes(bytes):
    def __repr__(self) -> str:
        # The driver formats every parameter for its log, even when the log is off.
        return f"<{len(self)} bytes>"


def contents(record: Record) -> Iterator[tuple[str, bytes]]:
    yield MANIFEST, record.manifest_text
    for entry in {entry["file"]: entry for entry in record.entries()}.values():
        yield entry["file"], record.content(entry)


def upload(graph: Graph, record: Record, replaced: str | None) -> None:
    """Make these the pushed files, in place of the set `replaced` and of no other."""
    label, parts, prefix = record.kind.title(), 0, f"{record.digest}/"
    for name, content in contents(record):
        # A file ends with an empty part.
        for number, start in enumerate([*range(0, len(content), PART_BYTES), len(content)]):
            part, piece = f"{prefix}{name}/{number}", _Bytes(content[start : start + PART_BYTES])
            graph.change(_PUT.replace("LABEL", label), id=record.id, part=part, bytes=piece)
            parts += 1
    found = {"prefix": prefix, "parts": parts, "replaced": replaced or ""}
    statement = _PUBLISH.replace("LABEL", label)
    if not graph.change(statement, id=record.id, digest=record.digest, **found):
        raise OvertakenError


def download(graph: Graph, record_id: str, digest: str, name: str = MANIFEST) -> Iterator[bytes]:
    """A file's parts, up to any that a user has deleted; its checksum then tells."""
    for number in count():
        match graph.values(_GET, id=record_id, part=f"{digest}/{name}/{number}"):
            case [[b""]]:
                return
            case [[bytes() as content]]:
                yield content
            case _ if graph.values(_IS_CURRENT, id=record_id, digest=digest):
                return
            case _:  # a longer record has been pushed meanwhile
                raise OvertakenError
