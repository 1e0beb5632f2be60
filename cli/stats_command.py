"""The `stats` command."""

from phylolex.cli.options import AsJson, RunName, StudyFolder
from phylolex.cli.output import print_json, print_table
lazy from phylolex import analysis


def stats(study: StudyFolder, /, *, run: RunName = None, json: AsJson = False) -> None:
    """Show each run's outcome and the shape of its tree. It needs no Neo4j."""
    (print_json if json else print_table)(analysis.stats(study, run).to_dict("records"))
