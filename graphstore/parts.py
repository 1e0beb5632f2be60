"""The graph of a record, but for taxa, as parts: tables of nodes or edges, with their Cypher.

A statement gets a batch's columns as lists. `$starts` has the places at which the first key
changes, and the end, so that a source is looked up once for all its edges.
"""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from phylolex.graphstore.assembly import FRONTIER, PARTLY_MEASURED, Assembly
from phylolex.graphstore.keeping import HAD, SAMPLE, remove_edge, remove_if_unused, remove_node
from phylolex.graphstore.network import names_of
from phylolex.graphstore.record import Record
from phylolex.graphstore.tables import COMMUNITIES


class Part(NamedTuple):
    name: str
    keys: tuple[str, ...]
    values: tuple[str, ...]  # the columns that may change between saves
    look: str  # gives lists of the graph's rows, each with its keys and then its values
    create: str
    update: str
    delete: str


_EACH_ROW = "UNWIND range(0, $starts[-1] - 1) AS i"
_UNLINK = f"{remove_edge('e')} WITH p {remove_if_unused('p')}"
COMMUNITY_KEYS = str(["assembly", *COMMUNITIES.names])
_COMMUNITY_VALUES = tuple(name for name in COMMUNITIES.names if name not in ("id", "members"))
_EVERY_COMMUNITY = """
MATCH (a:Community {assembly: $assembly}) USING INDEX SEEK a:Community(assembly, id)
WHERE a.id >= 0"""


def _phenotype(node: str, id: str) -> str:
    return f"MATCH ({node}:Phenotype {{id: {id}}}) USING INDEX SEEK {node}:Phenotype(id)"


def _community(node: str, id: str) -> str:
    return f"""MATCH ({node}:Community {{assembly: $assembly, id: {id}}})
    USING INDEX SEEK {node}:Community(assembly, id)"""


def _own_node(kind: str) -> str:
    # The limit makes the planner start here, whatever its statistics say.
    return f"MATCH (r:{kind.title()} {{id: ${kind}}}) WITH r LIMIT 1"


def _from_batch(names: tuple[str, ...], *fixed: str) -> str:
    return "{" + ", ".join([*fixed, *(f"{name}: ${name}[i]" for name in names)]) + "}"


def _read(entity: str, names: tuple[str, ...]) -> str:
    return "".join(f", {entity}.{name}" for name in names)


def _first(pattern: str) -> str:
    """Name an edge between known nodes `e`. A MATCH could be planned as a scan of all edges."""
    return f"UNWIND [{pattern} | e][..1] AS e"


def _included_phenotypes(kind: str) -> Part:
    find = f"{_EACH_ROW} {_phenotype('p', '$id[i]')} {_first('(p)<-[e:INCLUDES]-(guard)')}"
    return Part(
        "INCLUDES edges",
        ("id",),
        SAMPLE,
        f"{_own_node(kind)} MATCH (r)-[e:INCLUDES]->(p) RETURN [[p.id{_read('e', SAMPLE)}]]",
        f"""{_EACH_ROW}
        MERGE (p:Phenotype {{id: $id[i]}})
          ON CREATE SET p.case_set = guard.case_set, p.score = $score[i], p.scores = $scores[i]
        SET p.genome = $genome[i], p.solution = $solution[i]
        CREATE (guard)-[:INCLUDES {_from_batch(SAMPLE)}]->(p)""",
        f"{find} SET e += {_from_batch(SAMPLE)}",
        f"{find} {_UNLINK}",
    )


def had_phenotypes() -> Part:
    """A run's summary of each phenotype, whose node its taxa have already brought."""
    values = HAD
    each = f"{_EACH_ROW} {_phenotype('p', '$id[i]')}"
    find = f"{each} {_first('(p)<-[e:HAD]-(guard)')}"
    return Part(
        "HAD edges",
        ("id",),
        values,
        f"{_own_node('run')} MATCH (r)-[e:HAD]->(p) RETURN [[p.id{_read('e', values)}]]",
        f"{each} CREATE (guard)-[:HAD {_from_batch(values)}]->(p)",
        f"{find} SET e += {_from_batch(values)}",
        f"{find} {_UNLINK}",
    )


def _communities() -> Part:
    find = f"{_EACH_ROW} {_community('a', '$id[i]')}"
    properties = _from_batch(tuple(COMMUNITIES.names), "assembly: $assembly")
    return Part(
        "communities",
        ("id",),
        _COMMUNITY_VALUES,
        f"{_EVERY_COMMUNITY} RETURN [[a.id{_read('a', _COMMUNITY_VALUES)}]]",
        f"{_EACH_ROW} CREATE (:Community {properties})",
        f"{find} SET a += {_from_batch(_COMMUNITY_VALUES)}",
        f"{find} {remove_node('a', 'Community', 'assembly', COMMUNITY_KEYS)}",
    )


def _edges(
    relation: str,
    sources: str,
    ends: tuple[Callable[[str, str], str], Callable[[str, str], str]],
    *,
    owner: tuple[str, ...] = (),
    keys: tuple[str, ...] = (),
    values: tuple[str, ...] = (),
) -> Part:
    """`sources` matches every possible one as `a`. `owner` is a property of all these edges."""
    each_pair = f"""UNWIND range(0, size($starts) - 2) AS group
    {ends[0]("a", "$source[$starts[group]]")}
    UNWIND range($starts[group], $starts[group + 1] - 1) AS i
    {ends[1]("b", "$target[i]")}"""
    find = f"{each_pair} {_first(f'(a)-[e:{relation} {_from_batch(keys, *owner)}]->(b)')}"
    row = f"[a.id, b.id{_read('e', keys + values)}]"
    return Part(
        f"{relation} edges",
        ("source", "target", *keys),
        values,
        f"""{sources} WITH [(a)-[e:{relation} {_from_batch((), *owner)}]->(b) | {row}] AS rows
        WHERE rows <> [] RETURN rows""",
        f"{each_pair} CREATE (a)-[:{relation} {_from_batch(keys + values, *owner)}]->(b)",
        f"{find} SET e += {_from_batch(values)}",
        f"{find} {remove_edge('e')}",
    )


def _marks(relation: str) -> Part:
    """Edges from some communities to their assembly, so that one search starts from them all."""
    each = f"{_EACH_ROW} {_community('a', '$id[i]')}"
    return Part(
        f"{relation} edges",
        ("id",),
        (),
        f"{_own_node('assembly')} MATCH (r)<-[:{relation}]-(a) RETURN [[a.id]]",
        f"{each} CREATE (a)-[:{relation}]->(guard)",
        "",
        f"{each} {_first(f'(a)-[e:{relation}]->(guard)')} {remove_edge('e')}",
    )


def parts_of(record: Record) -> dict[Part, pa.Table]:
    """Nodes come before the edges that need them."""
    phenotypes = record.table(
        "phenotypes", ["id", "score", "scores", "solution", "genome", *SAMPLE]
    )
    parts = {_included_phenotypes(record.kind): phenotypes}
    if isinstance(record, Assembly):
        return parts | _assembly_parts(record, phenotypes)
    return parts | _network_parts(record, phenotypes)


def _network_parts(network: Record, phenotypes: pa.Table) -> dict[Part, pa.Table]:
    mutations = _edges(
        "MUTATES_TO",
        f"{_own_node('network')} MATCH (r)-[:INCLUDES]->(a)",
        (_phenotype, _phenotype),
        owner=("network: $network",),
        values=("count", "probability"),
    )
    ids = phenotypes["id"].combine_chunks()
    return {mutations: _with_names(network.table("edges"), source=ids, target=ids)}


def _assembly_parts(assembly: Assembly, phenotypes: pa.Table) -> dict[Part, pa.Table]:
    communities, ids = assembly.named("communities"), phenotypes["id"].combine_chunks()
    members = assembly.table("communities", ["members"])["members"]
    holders = communities["id"].take(pc.list_parent_indices(members))
    memberships = pa.table({"source": holders, "target": pc.list_flatten(members)})
    contains = _edges("CONTAINS", _EVERY_COMMUNITY, (_community, _phenotype))
    invasions = _edges(
        "ASSEMBLES_TO",
        _EVERY_COMMUNITY,
        (_community, _community),
        keys=("invader",),
        values=("probability", "on_demand", "likeliest"),
    )
    is_open = pc.is_in(communities["status"], pa.array([FRONTIER, PARTLY_MEASURED]))
    return {
        _communities(): communities,
        contains: _with_names(memberships, target=ids),
        _marks("SOLVES"): communities.select(["id"]).filter(communities["solution"]),
        _marks("OPEN_IN"): communities.select(["id"]).filter(is_open),
        invasions: _with_names(assembly.table("edges"), invader=names_of(phenotypes)),
    }


def _with_names(table: pa.Table, **names: pa.Array) -> pa.Table:
    """With phenotypes by name in these columns. A name is held once, however often it is used."""
    for column, values in names.items():
        named = pa.DictionaryArray.from_arrays(table[column].combine_chunks(), values)
        table = table.set_column(table.column_names.index(column), column, named)
    return table
