"""Asking a study's graph a question in Cypher."""

import logging
import math
import re
from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

lazy import pandas as pd
lazy from neo4j import READ_ACCESS, WRITE_ACCESS, Query, Record

from phylolex.cypher import NamedQuery, catalogue
from phylolex.evo import PhylolexError
from phylolex.graphstore.address import own_server
from phylolex.graphstore.study import Run, Study, StudyPath
lazy from phylolex.graphstore.mirror import Mirror

log = logging.getLogger(__name__)

DEFAULT_TIMEOUT = 120.0
_SCALARS = frozenset({bool, int, float, str, type(None)})
_ABSENT_TAXA = """
UNWIND $ids AS id WITH id WHERE NOT EXISTS { (:Taxon {run: $run, id: id}) } RETURN id"""


class Answer(NamedTuple):
    """Plain data. A node is the map of its properties."""

    columns: list[str]
    rows: list[list[Any]]

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def frame(self) -> pd.DataFrame:
        columns = {name: [row[i] for row in self.rows] for i, name in enumerate(self.columns)}
        return pd.DataFrame({name: _column(values) for name, values in columns.items()})


def _column(values: list[Any]) -> pd.Series:
    # pandas would turn integers with gaps into floats, which cannot hold every id.
    has_gaps = set(map(type, values)) == {int, type(None)}
    return pd.Series(values, dtype="Int64" if has_gaps else None)


def named_queries() -> list[dict[str, Any]]:
    """Each named query's name, question and parameters."""
    return [
        {
            "name": named.name,
            "question": named.question,
            "parameters": [parameter._asdict() for parameter in named.parameters],
        }
        for named in catalogue().values()
    ]


def query(
    study: StudyPath, cypher: str, parameters: Mapping[str, Any] | None = None, **options: Any
) -> pd.DataFrame:
    """The answer of `ask`, as a DataFrame."""
    return ask(study, cypher, parameters, **options).frame()


def ask(
    study: StudyPath,
    cypher: str,
    parameters: Mapping[str, Any] | None = None,
    *,
    run: str | None = None,
    write: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    neo4j: str | None = None,
    progress: bool = True,
) -> Answer:
    """Run Cypher text or a named query, after loading whatever the graph lacks of the study.

    `$run` is the full id of `run`, which may be the start of an id, or else of the only run.
    """
    if not 0 < timeout < math.inf:
        raise PhylolexError(f"timeout is {timeout}, but should be a positive number of seconds")
    source, address, named = Study(study), own_server(neo4j), _named(cypher)
    text, values = named.text if named else cypher, dict(parameters or {})
    run = run or values.get("run")
    chosen = source.run(run and str(run)) if run or re.search(r"\$run\b", text) else None
    if chosen:
        values["run"] = chosen.id
    if named and chosen:
        values = _arguments(named, values, chosen)
    with Mirror.open(source, address, progress=progress) as mirror:
        mirror.catch_up([chosen] if named and chosen else source.runs())
        if named and chosen:
            ids = [value for value in values.values() if isinstance(value, int)]
            for (absent,) in mirror.graph.values(_ABSENT_TAXA, run=chosen.id, ids=ids):
                raise chosen.no_such_taxon(absent)
        return _answer(mirror, Query(text, timeout=timeout), values, write, hints=not named)


def _named(cypher: str) -> NamedQuery | None:
    """The named query, if the text is one word. No useful Cypher is."""
    name = cypher.strip().lower()
    if name in catalogue():
        return catalogue()[name]
    if re.fullmatch(r"[\w.-]*", name):
        raise PhylolexError(f"no query is named {cypher!r}; there are {', '.join(catalogue())}")
    return None


def _arguments(named: NamedQuery, given: dict[str, Any], run: Run) -> dict[str, Any]:
    names = [parameter.name for parameter in named.parameters]
    if unknown := sorted(given.keys() - names):
        raise PhylolexError(f"{named.name} takes {', '.join(names)}, and not {unknown[0]}")
    if run.history == "none":
        raise run.no_such_taxon(None)
    if "HAS_PHENOTYPE" in named.text and not run.has_phenotypes:
        raise PhylolexError(f"run {run.id} has no phenotypes; run it again with --phenotypes")
    arguments: dict[str, Any] = {"run": run.id}
    for name, meaning, default in named.parameters:
        value = given.get(name)
        if name == "run":
            continue
        if value is None and not default:
            raise PhylolexError(f"{named.name} needs --param {name}=ID: {meaning}")
        is_id = isinstance(value, Integral) and not isinstance(value, bool)
        if value is not None and not (is_id and abs(int(value)) < 2**63):
            raise PhylolexError(f"{name} is {value!r}, but should be a taxon's id, a whole number")
        arguments[name] = None if value is None else int(value)
    if named.pruned_caveat and run.history == "pruned":
        log.warning("This run is pruned, so %s", named.pruned_caveat)
    return arguments


def _answer(
    mirror: Mirror, statement: Query, values: dict[str, Any], write: bool, *, hints: bool
) -> Answer:
    with mirror.graph.session(
        default_access_mode=WRITE_ACCESS if write else READ_ACCESS,
        fetch_size=-1,
        notifications_min_severity="WARNING" if hints else "OFF",
    ) as session:
        try:
            result = session.run(statement, values)
        except (OverflowError, TypeError, ValueError) as error:
            raise PhylolexError(f"Neo4j cannot take these parameters: {error}") from None
        answer = Answer(list(result.keys()), list(map(_plain_row, result)))
        summary = result.consume()
    # A misspelt label or property is no error in Cypher, only an empty or null answer.
    for status in summary.gql_status_objects:
        if status.raw_classification == "UNRECOGNIZED":
            log.warning("Neo4j: %s", status.status_description)
    if summary.counters.nodes_deleted or summary.counters.relationships_deleted:
        mirror.doubt()
    return answer


def _plain_row(record: Record) -> list[Any]:
    row = list(record)
    # The driver's conversion is slow, and most rows have nothing for it to convert.
    cells = (cell for value in row for cell in (value if type(value) is list else (value,)))
    return row if _SCALARS.issuperset(map(type, cells)) else list(record.data().values())
