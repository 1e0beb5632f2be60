"""Finding the phenotype that a user names, in a study's tables."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from phylolex.evo import PhylolexError
from phylolex.graphstore.record import Record

_ID_DIGITS = 16
_LISTED = 5


class Found(NamedTuple):
    id: str
    case_set: str


def find_phenotype(name: object, records: Sequence[Record], place: str) -> Found:
    """`name` is the start of an id, or on NK a genome's id. `place` names the records."""
    if isinstance(name, bool) or not isinstance(name, str | Integral) or name == "":
        raise PhylolexError(
            f"phenotype is {name!r}, but should be the start of an id, or an NK genome's id"
        )
    found = {
        Found(phenotype, record.manifest["case_set"])
        for record in records
        for phenotype in matching_ids(record, name).to_pylist()
    }
    if len(found) == 1:
        return found.pop()
    if found:
        listed = ", ".join(sorted(each.id for each in found)[:_LISTED])
        raise PhylolexError(
            f"phenotype {name!r} fits {len(found)} in {place}, such as {listed}; "
            "give more of its id, or --network"
        )
    hint = "; on NK a number is a genome's id, which only networks and assembly graphs record"
    raise PhylolexError(f"{place} has no phenotype {name!r}{hint * str(name).isdecimal()}")


def matching_ids(record: Record, name: str | Integral) -> pa.ChunkedArray:
    is_run, text = record.kind == "run", str(name).lower()
    table = record.table("phenotypes", ["id"] if is_run else ["id", "genome"])
    ids = table["id"]
    settings = record.manifest["settings"]
    is_nk = settings.get("problem") == "nk" if is_run else not table[1].null_count
    if not isinstance(name, str):
        means_genome = True
    elif is_nk and text.isdecimal():
        # It must never pass for the start of an id, as a genome that is missing would find another.
        means_genome = len(text) != _ID_DIGITS or not pc.any(pc.equal(ids, text)).as_py()
    else:
        means_genome = False
    if not means_genome:
        return ids.filter(pc.starts_with(ids, text))
    # A leading zero is from a bit string, which would be misread.
    if is_run or not re.fullmatch("0|[1-9][0-9]{0,18}", text) or int(text) >= 2**63:
        return ids[:0]
    return ids.filter(pc.equal(table["genome"], int(text)))
