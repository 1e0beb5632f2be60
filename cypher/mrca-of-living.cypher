// Which is the most recent common ancestor of the living? With several parents there may be several.
// $run: the run's id [the study's only run]
// Needs: who lives.
// With no rows: the living have no common ancestor.
MATCH (r:Run {id: $run})
// Cypher cannot raise an error, but a date that does not parse shows its text.
WHERE CASE WHEN r.living_taxa = 0 THEN date('Run ' + r.id + ' has no living taxa.') END IS NULL
WITH r LIMIT 1
UNWIND r.mrca AS id
MATCH (t:Taxon {run: $run, id: id}) USING INDEX SEEK t:Taxon(run, id)
RETURN t.id AS id, t.depth AS depth, t.origin_time AS origin_time,
       t.destruction_time AS destruction_time, t.score AS score,
       coalesce(t.name, t.source_id) AS name
ORDER BY id
