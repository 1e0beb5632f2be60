"""Turning what a user gives a query into its parameters, and the records that it needs."""

import logging
import re
from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

from phylolex.cypher import NamedQuery
from phylolex.evo import PhylolexError
from phylolex.graphstore.record import Record
from phylolex.graphstore.study import Run, Study
lazy from phylolex.graphstore.phenotype_search import Found, find_phenotype

log = logging.getLogger(__name__)

_CHOOSERS = frozendict(run=Study.run, network=Study.network, assembly=Study.assembly)
NAMES = frozenset({*_CHOOSERS, "phenotype"})
"""The parameters that take the start of an id."""


class Arguments(NamedTuple):
    values: dict[str, Any]
    records: list[Record]
    taxa: tuple[int, ...] = ()  # which the graph must be asked about


def free_arguments(study: Study, text: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters of the user's own Cypher, with full ids."""
    chosen = _chosen(study, given, {kind for kind in _CHOOSERS if re.search(rf"\${kind}\b", text)})
    values = dict(given) | {kind: record.id for kind, record in chosen.items()}
    if given.get("phenotype") is not None:
        values["phenotype"] = _phenotype(study, given["phenotype"], chosen).id
    return values


def named_arguments(study: Study, named: NamedQuery, given: Mapping[str, Any]) -> Arguments:
    names = [parameter.name for parameter in named.parameters]
    # A run narrows `$runs`, and a graph says whose genome or phenotype is meant.
    if unknown := sorted(given.keys() - names - (_CHOOSERS.keys() if "runs" in names else set())):
        raise PhylolexError(f"{named.name} takes {', '.join(names)}, and not {unknown[0]}")
    chosen = _chosen(study, given, set(names))
    values: dict[str, Any] = {kind: record.id for kind, record in chosen.items()}
    records, taxa = list(chosen.values()), []
    if isinstance(run := chosen.get("run"), Run):
        _check_run(named, run)
    for name, meaning, default in named.parameters:
        value = given.get(name)
        if value is None and not default:
            raise PhylolexError(f"{named.name} needs --param {name}=ID: {meaning}")
        if name in _CHOOSERS or name == "runs":
            continue
        if value is None:
            values[name] = None
        elif name == "phenotype":
            values[name], case_set = _phenotype(study, value, chosen)
        elif name == "community":
            values[name] = _community(chosen["assembly"], value)
        else:
            values[name] = _whole_number(name, value, "a taxon's id")
            taxa.append(values[name])
    if "runs" in names:
        records = list(_runs(study, given.get("runs"), run, case_set))
        values["runs"] = [record.id for record in records]
    pruned = [each for each in records if isinstance(each, Run) and each.history == "pruned"]
    if named.pruned_caveat and pruned:
        subject = "This run is" if len(records) == 1 else f"{len(pruned)} of these runs are"
        log.warning("%s pruned, so %s", subject, named.pruned_caveat)
    return Arguments(values, records, tuple(taxa))


def _chosen(study: Study, given: Mapping[str, Any], needed: set[str]) -> dict[str, Record]:
    return {
        kind: choose(study, None if given.get(kind) is None else str(given[kind]))
        for kind, choose in _CHOOSERS.items()
        if kind in needed or given.get(kind) is not None
    }


def _check_run(named: NamedQuery, run: Run) -> None:
    if run.history == "none":
        raise run.no_such_taxon(None)
    if "HAS_PHENOTYPE" in named.text and not run.has_phenotypes:
        raise PhylolexError(f"run {run.id} has no phenotypes; run it again with --phenotypes")


def _whole_number(name: str, value: Any, meaning: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or abs(int(value)) >= 2**63:
        raise PhylolexError(f"{name} is {value!r}, but should be {meaning}, a whole number")
    return int(value)


def _community(assembly: Record, value: Any) -> int:
    community, count = _whole_number("community", value, "an id"), assembly.result["communities"]
    if not 0 <= community < count:
        raise PhylolexError(
            f"assembly {assembly.id} has no community {community}; its ids are 0 to {count - 1}"
        )
    return community


def _phenotype(study: Study, name: Any, chosen: dict[str, Record]) -> Found:
    graphs = [record for record in chosen.values() if not isinstance(record, Run)]
    if graphs:
        return find_phenotype(name, graphs, " and ".join(f"{g.kind} {g.id}" for g in graphs))
    return find_phenotype(
        name, [*study.networks(), *study.assemblies(), *study.runs()], "the study"
    )


def _runs(study: Study, names: Any, only: Record | None, case_set: str) -> list[Run]:
    """Those of the runs asked for that can have a phenotype of this case set."""
    if names is not None and (only or not isinstance(names, list | tuple)):
        raise PhylolexError('give either --run, or runs as a list such as ["3fa2", "07b1"]')
    names = [only.id] if only else names
    runs = study.runs() if names is None else [study.run(str(name)) for name in names]
    alike = {run.id: run for run in runs if run.manifest["case_set"] == case_set}
    silent = [run.id for run in alike.values() if run.history == "none" or not run.has_phenotypes]
    if silent:
        log.warning("These runs record no phenotypes, and are left out: %s", ", ".join(silent))
    return [run for run in alike.values() if run.id not in silent]
