"""The `run` command. It has a module of its own, as its settings take a while to import."""

from typing import Annotated

from cyclopts import Parameter

from phylolex.cli.imports import hidden
from phylolex.cli.options import AsJson, ServerUri, StudyFolder
from phylolex.cli.output import print_fields, print_json, print_text
from phylolex.evo import Settings
lazy from phylolex import graphstore


def run(
    study: StudyFolder,
    /,
    *,
    settings: Annotated[Settings | None, Parameter(name="*", negative=None)] = None,
    label: str | None = None,
    stream: bool = False,
    neo4j: ServerUri = None,
    json: AsJson = False,
) -> None:
    """Evolve a population, and record it in a study.

    Parameters
    ----------
    label
        A name for the run, which --run then takes.
    stream
        Feed Neo4j while the run goes on.
    """
    options = settings.model_dump(exclude_unset=True) if settings else {}
    # pyarrow imports pandas and numba imports scipy if they can, for a third of a short run's time.
    with hidden("pandas") if stream else hidden("pandas", "scipy"):
        result = graphstore.evolve(study, label=label, stream=stream, neo4j=neo4j, **options)
    if json:
        print_json(result)
    else:
        chosen = result.pop("settings")
        solution, simplified = result.pop("solution"), result.pop("simplified")
        print_fields(result | {name: chosen[name] for name in ("rate", "seed")})
        if solution:
            print_text(f"\n# The solution\n{solution}\n# The solution, simplified\n{simplified}")
