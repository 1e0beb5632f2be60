"""The commands for a study's private server."""

from cyclopts import App

from phylolex.cli.options import AsJson, StudyFolder
from phylolex.cli.output import print_fields, print_json
lazy from phylolex.graphstore import open_browser, server

app = App(name="neo4j", help="Start, stop, inspect or browse a study's private Neo4j server.")


@app.command
def start(study: StudyFolder, /, *, json: AsJson = False) -> None:
    """Start the server, unless it runs."""
    (print_json if json else print_fields)(server.start(study))


@app.command
def stop(study: StudyFolder, /, *, json: AsJson = False) -> None:
    """Stop the server. Its database stays."""
    (print_json if json else print_fields)(server.stop(study))


@app.command
def status(study: StudyFolder, /, *, json: AsJson = False) -> None:
    """Show whether the server runs, and where."""
    (print_json if json else print_fields)(server.status(study))


@app.command
def browser(study: StudyFolder, /, *, json: AsJson = False) -> None:
    """Load the study into the server, and open Neo4j Browser on it."""
    shown = open_browser(study)
    if json:
        print_json(shown)
    else:
        print(f"Neo4j Browser is at {shown['browser']}")
        print(f"Log in as {shown['username']}, with the password in {shown['password_file']}")
