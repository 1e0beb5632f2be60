import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from phylolex.graphstore import Assembly, Network, Run, Study, server
from phylolex.graphstore.address import Address, own_server
from phylolex.graphstore.connection import connect
from phylolex.graphstore.removal import remove

CONTAINER_IMAGE = "neo4j:2026.08.1-community"
# Read before the tests hide these variables from the code under test.
NAMED_SERVER = own_server() if os.environ.get("PHYLOLEX_TEST_USE_NEO4J_URI") == "1" else None
# A shell's background job ignores Ctrl-C, with which tests interrupt runs.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_server_by_accident(monkeypatch):
    for name in [name for name in os.environ if name.startswith("NEO4J_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def reference():
    folder = Path(__file__).parents[2] / "shared" / "reference"
    if not folder.is_dir():
        pytest.skip("the reference results are not beside the checkout")
    return folder


@pytest.fixture
def study(tmp_path):
    """A path for a study. If the test starts its private server, that is stopped."""
    path = tmp_path / "a study é"
    yield path
    if (path / ".neo4j").exists():
        server.stop(path)


def docker_answers():
    if not shutil.which("docker"):
        return False
    with contextlib.suppress(subprocess.TimeoutExpired):
        return subprocess.run(["docker", "info"], capture_output=True, timeout=10).returncode == 0
    return False


@pytest.fixture(scope="session")
def real_server(tmp_path_factory):
    if NAMED_SERVER:
        yield NAMED_SERVER
    elif docker_answers():
        from testcontainers.community.neo4j import Neo4jContainer

        with Neo4jContainer(CONTAINER_IMAGE) as container:
            yield Address(container.get_connection_url(), container.username, container.password)
    else:
        host = Study.create(tmp_path_factory.mktemp("server"))
        yield server.ensure_running(host)
        server.stop(host.path)


@pytest.fixture
def graph(real_server, monkeypatch, study, no_server_by_accident):
    """A real Neo4j, named as the user's own. The test's records are taken off it afterwards."""
    for name in ("uri", "username", "password", "database"):
        if value := getattr(real_server, name):
            monkeypatch.setenv(f"NEO4J_{name.upper()}", value)
    with connect(real_server) as connection:
        yield connection
        for kind in (Assembly, Network, Run):
            for record_id in Study.create(study).ids(kind):
                remove(connection, kind.kind, record_id)
                kept = "MATCH (n:Former {former_of: $id}) DETACH DELETE n"
                connection.values(kept, id=record_id)
        connection.values("MATCH (p:Phenotype) WHERE NOT (p)--() DELETE p")
