// Which phenotypes arose more than once, in taxa whose parents lacked them? Founders count as once.
// $run: the run's id [the study's only run]
// $limit: how many phenotypes to show, the most frequent first [100]
// $accept_pruned: true takes a pruned run, and answers for the living and their ancestors [false]
// Needs: phenotypes, the whole history.
// With no rows: no phenotype arose twice.
MATCH (r:Run {id: $run})
// Cypher cannot raise an error, but a date that does not parse shows its text.
WHERE CASE WHEN r.history = 'pruned' AND NOT coalesce($accept_pruned, false)
  THEN date('Run ' + r.id + ' is pruned, and this question needs --history all.') END IS NULL
WITH r LIMIT 1
MATCH (r)-[had:HAD]->(p)
WHERE had.origins > 1
RETURN p.id AS phenotype, had.origins AS origins, had.taxa AS taxa, p.score AS score,
       had.first_time AS first_time, had.last_time AS last_time
ORDER BY origins DESC, phenotype LIMIT coalesce(toInteger($limit), 100)
