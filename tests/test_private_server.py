import http.server
import os
import shutil
import signal
import socket
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from helpers import (
    assert_graph_equals,
    command,
    endless_run,
    json_of,
    small_run,
    wait_for,
)
from playwright.sync_api import expect, sync_playwright

from phylolex.evo import PhylolexError
from phylolex.graphstore import Study, ask, server
from phylolex.graphstore.address import Address
from phylolex.graphstore.connection import connect
from phylolex.graphstore.server.startup_cache import java_options


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A study whose small-heaped server two commands started at the same moment."""
    study = tmp_path_factory.mktemp("private") / "a study é"
    small_run(study)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NEO4J_")}
    environment["PHYLOLEX_NEO4J_HEAP_MB"] = "512"
    with ThreadPoolExecutor(2) as pool:
        ran = list(pool.map(lambda _: command("query", study, "lineage", env=environment), (1, 2)))
    yield study, ran
    server.stop(study)


def servers_of(study):
    argument = f"--home-dir={study / '.neo4j'}"
    return [p for p in psutil.process_iter(["cmdline"]) if argument in (p.info["cmdline"] or ())]


def test_two_commands_at_once_share_one_server_and_one_load(shared):
    study, (first, second) = shared
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert first.stdout == second.stdout
    status = json_of("neo4j", "status", study)
    assert [process.pid for process in servers_of(study)] == [status["pid"]]
    login = Address(status["uri"], status["username"], Path(status["password_file"]).read_text())
    with connect(login) as graph:
        assert_graph_equals(graph, Study(study).run())


def test_taxa_deleted_behind_its_back_are_restored(shared):
    study = Study(shared[0])
    with connect(server.ensure_running(study)) as graph:
        graph.values("MATCH (t:Taxon {depth: 5}) DETACH DELETE t")
        ask(study.path, "RETURN 1")
        assert_graph_equals(graph, study.run())


def test_it_is_private(shared):
    study, _ = shared
    status = server.start(study)
    process, password_file = psutil.Process(status["pid"]), Path(status["password_file"])
    sockets = process.net_connections("inet")
    assert {s.laddr.ip.removeprefix("::ffff:") for s in sockets} == {"127.0.0.1"}
    assert {s.type for s in sockets} == {socket.SOCK_STREAM}
    assert password_file.stat().st_mode & 0o077 == password_file.parent.stat().st_mode & 0o077 == 0
    password = password_file.read_text()
    assert password not in str(process.cmdline()) + str(status)
    assert not [log for log in study.rglob("*.log") if password.encode() in log.read_bytes()]
    for wrong in (None, "neo4j"):
        with (
            pytest.raises(PhylolexError, match="login"),
            connect(Address(status["uri"], password=wrong)) as graph,
        ):
            graph.values("RETURN 1")
    talkative = [
        "dbms.usage_report.enabled",
        "client.allow_telemetry",
        "dbms.fleet_manager.enabled",
    ]
    shown = ask(study, "SHOW SETTINGS YIELD name, value WHERE name IN $n", {"n": talkative})
    assert dict(shown.rows) == dict.fromkeys(talkative, "false")


def test_load_csv_reads_neither_files_nor_urls(shared, tmp_path):
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    (tmp_path / "mine.csv").write_text("a,b\n")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as site:
        threading.Thread(target=site.serve_forever).start()
        try:
            for url, cause in [
                ((tmp_path / "mine.csv").as_uri(), "allow_csv_import_from_file_urls"),
                (f"http://127.0.0.1:{site.server_port}/mine.csv", "cypher_ip_blocklist"),
            ]:
                with pytest.raises(PhylolexError, match=cause):
                    ask(shared[0], "LOAD CSV FROM $url AS row RETURN row", {"url": url})
        finally:
            site.shutdown()
    assert requests == []


def test_a_greedy_query_fails_alone(shared):
    study, _ = shared
    before = server.status(study)
    with pytest.raises(PhylolexError, match="more memory"):
        ask(study, "UNWIND range(1, 99999999) AS i RETURN size(collect(toString(i)))")
    assert ask(study, "RETURN 1").rows == [[1]]
    assert server.status(study) == before


def test_neo4j_browser_logs_in_draws_an_answer_and_reaches_nothing_outside(shared):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    study, _ = shared
    status, requests, sockets, cache = server.start(study), [], [], java_options()
    pasted = json_of("query", study, "family", "--param", "limit=7", "--show")
    edges = ask(study, "family", {"limit": 7}).records()
    with sync_playwright() as playwright:
        no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        page = playwright.chromium.launch(executable_path=chromium, args=[no_names]).new_page()
        page.context.on("request", lambda request: requests.append(request))
        page.on("websocket", lambda opened: sockets.append(opened.url))
        page.goto(status["browser"])
        page.get_by_test_id("username").fill(status["username"])
        page.get_by_test_id("password").fill(Path(status["password_file"]).read_text())
        page.get_by_test_id("connect").click()
        signs = ["text=You are connected as", "text=:help params", "svg g.relationship"]
        for text, ready in zip([*pasted, None], signs, strict=True):
            page.locator(ready).first.wait_for()
            if text:
                page.locator("#monaco-main-editor").click()
                page.keyboard.insert_text(text)
                page.get_by_test_id("editor-Run").click()
        taxa = {edge[end]["id"] for edge in edges for end in ("parent", "child")}
        expect(page.locator("svg g.node")).to_have_count(len(taxa))
        expect(page.locator("svg g.relationship")).to_have_count(len(edges))
        # The page names fonts and trackers, which the server's policy stops before they are sent.
        sent = [request.url for request in requests if request.failure != "csp"]
    assert {urlsplit(url.removeprefix("blob:")).hostname for url in sent + sockets} == {"127.0.0.1"}
    assert java_options() == cache


def test_browser_opens_on_it(shared, tmp_path):
    opener = tmp_path / "opener"
    opener.write_text(f'#!/bin/sh\necho "$1" > "{tmp_path}/url"\n')
    opener.chmod(0o700)
    done = command("neo4j", "browser", shared[0], env=os.environ | {"BROWSER": str(opener)})
    url = (tmp_path / "url").read_text().strip()
    assert url in done.stdout
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
        assert b"Neo4j Browser" in page.read()
        assert "default-src 'self'" in page.headers["Content-Security-Policy"]


def test_a_copy_of_the_study_does_not_take_the_originals_server(shared, tmp_path):
    copy = shutil.copytree(shared[0], tmp_path / "copy", ignore=shutil.ignore_patterns("data"))
    assert server.stop(copy) == {"running": False, "uri": None}
    assert server.status(shared[0])["running"]


def test_a_frozen_server_does_not_hold_the_engine_up(shared):
    study, _ = shared
    frozen = psutil.Process(server.status(study)["pid"])
    frozen.suspend()
    try:
        with endless_run(study, "--stream") as process:
            try:
                said = [process.stderr.readline()]
                while "not following" not in said[-1]:
                    assert process.poll() is None
                    said.append(process.stderr.readline())
            finally:
                process.send_signal(signal.SIGINT)
            process.communicate()
    finally:
        frozen.resume()
    [interrupted] = [run for run in Study(study).runs() if not run.finished]
    assert "Evolving" in "".join(said)
    assert interrupted.generation > 1000
    shutil.rmtree(interrupted.folder)


def test_it_stops_when_idle_and_keeps_its_data_and_goes_with_its_study(study, monkeypatch):
    small_run(study)
    monkeypatch.setenv("PHYLOLEX_NEO4J_IDLE_SECONDS", "2")
    ask(study, "CREATE (:Note {text: 'mine'})", write=True)
    wait_for(lambda: not servers_of(study))
    monkeypatch.delenv("PHYLOLEX_NEO4J_IDLE_SECONDS")
    assert ask(study, "MATCH (n:Note) RETURN n.text").rows == [["mine"]]
    moved = study.rename(study.with_name("moved"))
    wait_for(lambda: not servers_of(study))
    assert not server.status(moved)["running"]


def script(folder, name, body):
    (folder / name).write_text(f"#!/bin/sh\n{body}\n")
    (folder / name).chmod(0o700)


JAVA_25 = "echo 'openjdk version \"25.0.1\"' >&2"


@pytest.mark.parametrize(
    ("programs", "cause"),
    [
        ({}, "needs Java 25 or later, and none was found"),
        ({"java": JAVA_25.replace("25", "21")}, "is version 21"),
        ({"java": JAVA_25}, "needs Maven 3.10 or later, and none was found"),
        ({"java": JAVA_25, "mvn": "echo Apache Maven 3.9.9"}, "is version 3.9"),
        ({"java": JAVA_25, "mvn": "echo Apache Maven 3.10.0; exit 1"}, "could not fetch"),
    ],
)
def test_a_missing_tool_gets_one_line(study, tmp_path, programs, cause):
    small_run(study, generations=1)
    for name, body in programs.items():
        script(tmp_path, name, body)
    bare = {"PATH": str(tmp_path), "PHYLOLEX_CACHE": str(tmp_path / "cache")}
    done = command("query", study, "lineage", env=bare)
    [line] = [line for line in done.stderr.splitlines() if not line.startswith("Fetching")]
    assert done.returncode == 1
    assert cause in line
    assert "NEO4J_URI" in line
    assert not list(tmp_path.glob("cache/neo4j/*/lib"))


def test_without_java_a_streamed_run_and_its_stats_still_work(study, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    done = command("run", study, "--generations", 5, "--stream")
    assert done.returncode == 0
    assert "needs Java 25" in done.stderr
    assert json_of("stats", study)[0]["generations"] == 5
