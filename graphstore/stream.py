"""The end of a stream at which a record is made. A feeder process does all the waiting on Neo4j.

The feeder writes a line when it is hungry: an empty one, or why its last load failed. The maker
then saves to the study and answers with a line of the ids to load. Nothing queues up between the
two, so a slow server costs the maker neither time nor memory.
"""

import contextlib
import dataclasses
import json
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Iterable

from phylolex.evo import PhylolexError
from phylolex.graphstore.address import Address, own_server
from phylolex.graphstore.record import Record
from phylolex.graphstore.study import Study
lazy from phylolex.graphstore.mirror import Mirror

log = logging.getLogger(__name__)

_LONGEST_LINE = 65_536


def stream_address(stream: bool, neo4j: str | None) -> Address | None:
    """The user's server for a stream. None means the private one, or no stream."""
    if neo4j and not stream:
        raise PhylolexError("--neo4j names the server for --stream, so give that too")
    return own_server(neo4j) if stream else None


class Stream:
    def __init__(self, study: Study, kind: type[Record], address: Address | None) -> None:
        self._study, self._kind, self._address = study, kind, address
        self._feeder: subprocess.Popen[bytes] | None = None
        self._hungry = self._warned = False

    def start(self) -> None:
        self._feeder = subprocess.Popen(
            [sys.executable, "-P", "-m", "phylolex.graphstore.feeder"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            process_group=0,  # Ctrl-C is the maker's to handle
        )
        assert self._feeder.stdout
        os.set_blocking(self._feeder.stdout.fileno(), False)
        # Through the pipe, as a command line would show the password to other users.
        address = self._address and dataclasses.asdict(self._address)
        path = str(self._study.path.absolute())
        self._send(json.dumps([path, self._kind.kind, address]))

    def _send(self, line: str) -> None:
        assert self._feeder
        assert self._feeder.stdin
        try:
            self._feeder.stdin.write(f"{line}\n".encode())
        except BrokenPipeError:
            self._warn("the feeder has stopped")

    def _warn(self, cause: str) -> None:
        if not self._warned:
            self._warned = True
            log.warning("The %s goes on, but Neo4j is not following it: %s", self._kind.kind, cause)

    def is_hungry(self) -> bool:
        assert self._feeder
        assert self._feeder.stdout
        if self._feeder.poll() is not None:
            self._warn("the feeder has stopped")
        elif message := self._feeder.stdout.read(_LONGEST_LINE):
            self._hungry = True
            if cause := message.decode(errors="replace").strip():
                self._warn(cause)
        return self._hungry

    def announce(self, ids: Iterable[str]) -> None:
        if self._hungry:
            self._hungry = False
            self._send(" ".join(ids))

    def finish(self, ids: Iterable[str], progress: bool) -> None:
        """Bring the graph level with the finished records, or say why that has to wait."""
        try:
            # Opening first lets a feeder that is still setting the server up complete that.
            with Mirror.open(self._study, self._address, progress=progress) as mirror:
                self.close()
                mirror.catch_up([self._kind(self._study.folder(self._kind, each)) for each in ids])
        except PhylolexError as error:
            message = "The %s is in the study, but not yet in Neo4j; the next query loads it: %s"
            log.warning(message, self._kind.kind, error)

    def close(self) -> None:
        if self._feeder:
            # The group has any Maven or Java that is being set up, but not the server itself.
            with self._feeder as feeder, contextlib.suppress(ProcessLookupError):
                os.killpg(feeder.pid, signal.SIGKILL)
            self._feeder = None
