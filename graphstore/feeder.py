"""The process that follows a running run into Neo4j. `stream.py` describes the conversation."""

import json
import os
import sys
import time

from phylolex.evo import PhylolexError
from phylolex.graphstore.address import Address
from phylolex.graphstore.mirror import Mirror
from phylolex.graphstore.server.distribution import SetupError
from phylolex.graphstore.study import Run, Study

_RETRY_SECONDS = 2.0


def _ask_for_record(complaint: str = "") -> None:
    """Wait for the engine to save a record. The feeder ends when the engine has."""
    try:
        os.write(sys.stdout.fileno(), f"{complaint.partition('\n')[0]}\n".encode())
    except BrokenPipeError:
        sys.exit()
    if not sys.stdin.readline():
        sys.exit()


def main() -> None:
    path, run_id, fields = json.loads(sys.stdin.readline())
    study, address = Study(path), Address(**fields) if fields else None
    while True:
        try:
            with Mirror.open(study, address, progress=False) as mirror:
                while True:
                    _ask_for_record()
                    mirror.catch_up([Run(study.folder(Run, run_id))])
        except PhylolexError as error:
            _ask_for_record(str(error))
            if isinstance(error, SetupError):
                return
            time.sleep(_RETRY_SECONDS)


if __name__ == "__main__":
    main()
