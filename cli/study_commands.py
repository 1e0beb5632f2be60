"""The commands that list a study's records, and annotate its runs."""

from typing import Annotated, Any

from cyclopts import Parameter

from phylolex.cli.options import AsJson, RunName, StudyFolder
from phylolex.cli.output import print_json, print_table, print_text
from phylolex.graphstore.imports import hidden
lazy from phylolex import graphstore

Taxon = Annotated[int | None, Parameter(help="A taxon's id. By default it is for the whole run.")]
Remove = Annotated[bool, Parameter(help="Take it off again.", show_default=False)]


def list_(study: StudyFolder, /, *, json: AsJson = False) -> None:
    """List a study's runs, mutation networks and assembly graphs."""
    rows = graphstore.list_records(study)
    print_json(rows) if json else print_table(list(map(_for_people, rows)))


def _for_people(row: dict[str, Any]) -> dict[str, Any]:
    shown = {name: row[name] for name in ("kind", "id", "label", "state", "subject", "generations")}
    return shown | {
        "size": None if row["size"] is None else f"{row['size']} {row['unit']}",
        "MB": None if row["bytes"] is None else round(row["bytes"] / 1e6, 2),
        "notes": row["notes"] or None,
        "tags": ", ".join(row["tags"]) or None,
    }


def label(study: StudyFolder, name: str, /, *, run: RunName = None) -> None:
    """Give a run a name, which --run then takes. An empty name removes it."""
    graphstore.Study(study).run(run).label = name or None


def note(
    study: StudyFolder,
    text: str,
    /,
    *,
    run: RunName = None,
    taxon: Taxon = None,
    remove: Remove = False,
) -> None:
    """Put a note on a run or a taxon. It travels with the run."""
    with hidden("pandas"):
        graphstore.Study(study).run(run).note(text, taxon, remove=remove)


def tag(
    study: StudyFolder,
    text: str,
    /,
    *,
    run: RunName = None,
    taxon: Taxon = None,
    remove: Remove = False,
) -> None:
    """Put a tag on a run or a taxon. It travels with the run."""
    with hidden("pandas"):
        graphstore.Study(study).run(run).tag(text, taxon, remove=remove)


def notes(study: StudyFolder, /, *, run: RunName = None, json: AsJson = False) -> None:
    """Show the notes and tags of every run, or of one."""
    with hidden("pandas"):
        rows = graphstore.list_notes(study, run)
    if json:
        print_json(rows)
    else:
        print_text("".join(map(_paragraph, rows)) or "No notes or tags.\n")


def _paragraph(row: dict[str, Any]) -> str:
    name = f"{row['run']} ({row['label']})" if row["label"] else row["run"]
    taxon = "" if row["taxon"] is None else f", taxon {row['taxon']}{' (pruned)' * row['pruned']}"
    return f"{name}{taxon}, {row['kind']}: {row['text'].replace('\n', '\n    ')}\n"
