// Which founders left living descendants, and how many of the living taxa descend from each?
// $run: the run's id [the study's only run]
// Needs: who lives.
// With no rows: no taxon is alive.
MATCH (r:Run {id: $run})
WITH r LIMIT 1
MATCH (t:Founder {run: $run}) USING INDEX SEEK t:Founder(run, id)
WHERE t.id IS NOT NULL AND t.living_descendants > 0
RETURN t.id AS id, t.score AS score, t.living_descendants AS living_descendants,
       toFloat(t.living_descendants) / r.living_taxa AS share
ORDER BY living_descendants DESC, id
