"""The command line's entry point: which commands there are, and how they end."""

import logging
import os
import signal
import sys
lazy from importlib import metadata

from cyclopts import App, CycloptsError, Parameter

from phylolex.cli import commands, neo4j_commands, program_commands
from phylolex.evo import PhylolexError

_INTERRUPTED = 130

app = App(
    name="phylolex",
    help="Lexicase selection with phylogeny-informed estimation, and its phylogenies in Neo4j.",
    version=lambda: metadata.version("phylolex"),
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    print_error=False,
    exit_on_error=False,
)
app.command(commands.demo)
app.command(commands.query)
app.command(commands.stats)
app.command(program_commands.evaluate)
app.command(program_commands.program)
app.command(neo4j_commands.app)
app.command(
    "phylolex.cli.run_command:run",
    name="run",
    help="Evolve a population, and record it in a study.",
)


def main(words: list[str] | None = None) -> None:
    log = logging.getLogger("phylolex")
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    # The driver logs the failures that it also raises.
    logging.getLogger("neo4j").setLevel(logging.CRITICAL)
    # Leave by an exception, so that helper processes are stopped on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(words)
    except (CycloptsError, PhylolexError) as error:
        sys.exit(f"phylolex: {error}")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough; Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
