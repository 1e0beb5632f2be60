"""A study's private Neo4j server. It starts when needed and stops itself when idle."""

import json
import logging
import subprocess
import sys
from typing import Any

from phylolex.evo import PhylolexError
from phylolex.graphstore.address import Address
from phylolex.graphstore.server.home import Home, State
from phylolex.graphstore.study import Study, StudyPath
lazy from phylolex.graphstore.server.jvm import (
    clean_environment,
    configure,
    failure,
    number_from_environment,
    server_command,
    set_first_password,
    wait_until_listening,
)
lazy from phylolex.graphstore.server.startup_cache import java_options
lazy from phylolex.graphstore.server.supervisor import stop_server

__all__ = ["ensure_running", "start", "status", "stop"]

log = logging.getLogger(__name__)

IDLE_SECONDS = 900


def home_of(study: Study) -> Home:
    return Home(study.path.resolve() / ".neo4j")


def ensure_running(study: Study) -> Address:
    """The address of the study's private server, started first if need be."""
    home = home_of(study)
    try:
        home.path.mkdir(mode=0o700, exist_ok=True)
        with home.lock():
            home.last_use_file.touch()
            state = home.running() or _launch(home)
            wait_until_listening(state.bolt_port, home, home.running)
            home.last_use_file.touch()  # a slow start is not idleness
            return home.address(state)
    except OSError as error:
        raise PhylolexError(
            f"cannot run the private Neo4j server in {home.path}: {error}"
        ) from None


def _launch(home: Home) -> State:
    idle_seconds = number_from_environment("PHYLOLEX_NEO4J_IDLE_SECONDS", IDLE_SECONDS, 1)
    options = java_options()
    log.info("Starting the study's Neo4j server.")
    home.path.chmod(0o700)
    (home.path / ".gitignore").write_text("*\n")
    ports = configure(home)
    if not home.password_file.exists():
        set_first_password(home, *options)
    home.password_file.chmod(0o600)
    home.state_file.unlink(missing_ok=True)
    orders = [str(home.path), server_command(home, *options), ports, idle_seconds]
    with home.log_file.open("w") as output:
        subprocess.run(
            [sys.executable, "-P", "-m", "phylolex.graphstore.server.supervisor"],
            input=json.dumps(orders).encode(),
            env=clean_environment(),
            stdout=subprocess.PIPE,
            stderr=output,
            start_new_session=True,
            check=False,
        )
    if not (state := home.running()):
        raise failure(home.log_file)
    return state


def start(study: StudyPath) -> dict[str, Any]:
    """Start the study's private server unless it runs, and give its status once Browser answers."""
    source = Study.create(study)
    ensure_running(source)
    home = home_of(source)
    if state := home.running():
        wait_until_listening(state.http_port, home, home.running)
    return status(study)


def stop(study: StudyPath) -> dict[str, Any]:
    """Stop the study's private server if it runs, and give its status. Its database stays."""
    home = home_of(Study(study))
    if home.path.exists():
        with home.lock():
            if state := home.running():
                stop_server(state.pid)
    return status(study)


def status(study: StudyPath) -> dict[str, Any]:
    """Whether the study's private server runs, and where. It gives the password's file, not it."""
    home = home_of(Study(study))
    if not (state := home.running()):
        return {"running": False, "uri": None}
    address = home.address(state)
    return {
        "running": True,
        "uri": address.uri,
        "browser": f"http://127.0.0.1:{state.http_port}/browser/?connectURL={address.uri}",
        "username": address.username,
        "password_file": str(home.password_file),
        "database": address.database,
        "pid": state.pid,
    }
