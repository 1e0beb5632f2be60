// Which taxa had the most offspring? That is hyperselection, where a taxon lives one generation.
// $run: the run's id [the study's only run]
// $limit: how many taxa to show [10]
// $accept_pruned: true takes a pruned run, and answers for the living and their ancestors [false]
// Needs: the whole history.
MATCH (r:Run {id: $run})
// Cypher cannot raise an error, but a date that does not parse shows its text.
WHERE CASE WHEN r.history = 'pruned' AND NOT coalesce($accept_pruned, false)
  THEN date('Run ' + r.id + ' is pruned, and this question needs --history all.') END IS NULL
WITH r LIMIT 1
MATCH (t:Taxon {run: $run}) USING INDEX SEEK t:Taxon(run, id)
WHERE t.id IS NOT NULL
// An imported file need not count the offspring that were not mutated.
WITH t ORDER BY coalesce(t.offspring, t.child_taxa) DESC, t.id LIMIT coalesce(toInteger($limit), 10)
RETURN t.id AS id, t.offspring AS offspring, t.child_taxa AS child_taxa,
       t.origin_time AS origin_time, t.destruction_time AS destruction_time, t.score AS score
