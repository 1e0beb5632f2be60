"""The folder in a study that holds its private server's database, password and state."""

import json
import os
from pathlib import Path
from typing import NamedTuple

lazy import psutil
lazy from filelock import FileLock

from phylolex.graphstore.address import Address


class State(NamedTuple):
    pid: int
    bolt_port: int
    http_port: int


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.password_file = path / "password"
        self.state_file = path / "state.json"
        self.log_file = path / "server.log"
        self.last_use_file = path / "last-use"
        self.deletions = path / "deleted"
        """Has a file KIND-ID for each deleted record that the database may still hold."""
        self.argument = f"--home-dir={path}"

    def lock(self) -> FileLock:
        """Held by whoever starts or stops the server."""
        return FileLock(self.path / "control.lock")

    def write_secret(self, path: Path, text: str) -> None:
        path.unlink(missing_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(text)

    def running(self) -> State | None:
        """The server's state, if it runs. A copied study's state names another's server."""
        try:
            state = State(**json.loads(self.state_file.read_text()))
            return state if self.argument in psutil.Process(state.pid).cmdline() else None
        except OSError, ValueError, TypeError, psutil.Error:
            return None

    def address(self, state: State) -> Address:
        uri = f"bolt://127.0.0.1:{state.bolt_port}"
        return Address(uri, "neo4j", self.password_file.read_text().strip(), "neo4j")
