// Which recorded taxa descend from this one?
// $run: the run's id [the study's only run]
// $taxon: the ancestor
// On a pruned run: extinct branches are left out; --history all records them.
MATCH (ancestor:Taxon {run: $run, id: $taxon}) USING INDEX SEEK ancestor:Taxon(run, id)
WITH ancestor LIMIT 1
MATCH (ancestor)-[:PARENT_OF*]->(t)
WITH DISTINCT t
WHERE t.run = $run // not one that a stream is just deleting
// One projection reads the properties in one pass.
WITH t {.id, .depth, .origin_time, .destruction_time, .score, .name, .source_id} AS t
RETURN t.id AS id, t.depth AS depth, t.origin_time AS origin_time,
       t.destruction_time AS destruction_time, t.score AS score,
       coalesce(t.name, t.source_id) AS name
ORDER BY id
