"""What people have written on a study's runs."""

import itertools

from phylolex.analysis.experiments.outcomes import Row
from phylolex.analysis.reporting.cells import Cell, Table, setting, table_of
from phylolex.analysis.reporting.damage import Damage
from phylolex.graphstore import Run
from phylolex.graphstore.labels import NOTES

MOST_LETTERS = 500_000


def remarks_on(run: Run) -> list[Row]:
    """Its tags and notes."""
    return [
        {"kind": kind, "taxon": _taxon(remark), "text": Cell(remark["text"], style="verbatim")}
        for kind, remarks in (("tag", run.tags()), ("note", run.notes()))
        for remark in remarks
    ]


def _taxon(remark: Row) -> Cell:
    taxon = setting(remark["taxon"])
    return taxon._replace(text=taxon.text + " (pruned)" * remark["pruned"])


def remark_table(runs: list[Run], damage: Damage) -> tuple[Table, int]:
    """Their labels, tags and notes, and how many more there are than a page has room for."""
    records: list[Row] = []
    for run in runs:
        if (run.folder / NOTES).exists():
            with damage.going_without("the notes", run):
                label = {
                    "kind": "label",
                    "taxon": None,
                    "text": Cell(run.label or "", style="verbatim"),
                }
                own = [label] * bool(run.label) + remarks_on(run)
                records += [{"run": run.id} | record for record in own]
    letters = itertools.accumulate(len(record["text"].text) for record in records)
    count = sum(total <= MOST_LETTERS for total in letters)
    return table_of("notes", records[:count]), len(records) - count
