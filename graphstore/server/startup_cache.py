"""Java's ahead-of-time cache of Neo4j's classes, which more than halves every start."""

import hashlib
import logging
import subprocess
from pathlib import Path

lazy from filelock import FileLock

from phylolex.evo import PhylolexError
from phylolex.graphstore.server import jvm
from phylolex.graphstore.server.distribution import find_java, jars, scratch_folder
from phylolex.graphstore.server.home import Home, State
lazy from phylolex.graphstore.server.rehearsal import rehearse

log = logging.getLogger(__name__)

_WRITE_SECONDS = 600


def java_options() -> list[str]:
    """The options that use the cache. The first call for a Java and a set of jars makes it."""
    java = find_java()  # first, as nothing should be fetched in vain
    # Java accepts a cache only from the same build, for the same unchanged jars.
    # The folder's own time is no guide, as serving Neo4j Browser changes it.
    changed = max(jar.stat().st_mtime_ns for jar in jars().glob("*.jar"))
    key = f"{java.banner} {jars()} {changed} {jvm.OPTIONS}"
    cache = jars().parent / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.aot"
    if not cache.exists():
        with FileLock(jars().parent / "fetch.lock"):
            if not cache.exists():
                _make(cache)
    return [f"-XX:AOTCache={cache}"] if cache.stat().st_size else []


def _make(cache: Path) -> None:
    log.warning("Preparing Neo4j to start quickly. It takes about a minute, once.")
    with scratch_folder(cache.parent) as scratch:
        home, made = Home(Path(scratch)), Path(scratch, "cache.aot")
        home.log_file = cache.with_suffix(".log")
        ports = jvm.configure(home)
        jvm.set_first_password(home)
        with home.log_file.open("w") as output:
            server = subprocess.Popen(
                jvm.server_command(home, f"-XX:AOTCacheOutput={made}"),
                env=jvm.clean_environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            state = State(server.pid, *ports)
            jvm.wait_until_listening(state.http_port, home, lambda: server.poll() is None)
            rehearse(home.address(state))
            server.terminate()
            server.wait(_WRITE_SECONDS)
        except subprocess.TimeoutExpired:
            raise PhylolexError(f"Java did not finish its cache; see {home.log_file}") from None
        finally:
            server.kill()
            server.wait()
        # Not every Java can write a cache. An empty file remembers that, and starts are slower.
        made.touch()
        made.replace(cache)
