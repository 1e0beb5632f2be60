"""The process that follows a growing record into Neo4j. `stream.py` has the conversation."""

import json
import os
import sys
import time

from phylolex.evo import PhylolexError
from phylolex.graphstore.address import Address
from phylolex.graphstore.mirror import KINDS, Mirror
from phylolex.graphstore.server.distribution import SetupError
from phylolex.graphstore.study import Study

_RETRY_SECONDS = 2.0


def _ask_for_record(complaint: str = "") -> None:
    """Wait for the maker to save its record. The feeder ends when the maker has."""
    try:
        os.write(sys.stdout.fileno(), f"{complaint.partition('\n')[0]}\n".encode())
    except BrokenPipeError:
        sys.exit()
    if not sys.stdin.readline():
        sys.exit()


def main() -> None:
    path, kind_name, record_id, fields = json.loads(sys.stdin.readline())
    study, address = Study(path), Address(**fields) if fields else None
    kind = KINDS[kind_name]
    while True:
        try:
            with Mirror.open(study, address, progress=False) as mirror:
                while True:
                    _ask_for_record()
                    mirror.catch_up([kind(study.folder(kind, record_id))])
        except PhylolexError as error:
            _ask_for_record(str(error))
            if isinstance(error, SetupError):
                return
            time.sleep(_RETRY_SECONDS)


if __name__ == "__main__":
    main()
