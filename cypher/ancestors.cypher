// Which taxa does this one descend from, nearest first?
// $run: the run's id [the study's only run]
// $taxon: the descendant [the winner]
// With no rows: that taxon is a founder.
MATCH (r:Run {id: $run})
WITH coalesce($taxon, r.winner) AS id
MATCH (last:Taxon {run: $run, id: id}) USING INDEX SEEK last:Taxon(run, id)
WITH last LIMIT 1
MATCH path = (last)<-[:PARENT_OF*]-(t)
// Asked only for the shortest length, Neo4j visits each ancestor once and builds no path.
WITH t, min(length(path)) AS steps
WITH t {.id, .origin_time, .destruction_time, .score, .name, .source_id} AS t, steps,
     [(t)<-[:PARENT_OF]-(parent) | parent.id] AS parents
RETURN t.id AS id, steps AS steps, parents AS parents,
       t.origin_time AS origin_time, t.destruction_time AS destruction_time, t.score AS score,
       coalesce(t.name, t.source_id) AS name
ORDER BY steps, id
