// Which recorded taxa descend from this one?
// $run: the run's id [the study's only run]
// $taxon: the ancestor
// On a pruned run: extinct branches are left out; --history all records them.
MATCH (ancestor:Taxon {run: $run, id: $taxon}) USING INDEX SEEK ancestor:Taxon(run, id)
WITH ancestor LIMIT 1
MATCH (ancestor)-[:PARENT_OF*]->(t)
// Sorting the bare nodes takes far less memory than sorting the rows.
WITH DISTINCT t ORDER BY t.id
WITH t {.run, .id, .depth, .origin_time, .destruction_time, .score, .name, .source_id} AS t
WHERE t.run = $run // not one that a stream is just deleting
RETURN t.id AS id, t.depth AS depth, t.origin_time AS origin_time,
       t.destruction_time AS destruction_time, t.score AS score,
       coalesce(t.name, t.source_id) AS name
