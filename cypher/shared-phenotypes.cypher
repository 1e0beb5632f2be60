// Which phenotypes did two runs both have? They must be on the same cases, or both imported.
// $run: one run's id
// $other: the other run's id
// $limit: how many phenotypes to show, the best first [100]
// $accept_pruned: true takes a pruned run, and answers for the living and their ancestors [false]
// Needs: phenotypes, the whole history.
// With no rows: these runs share no recorded phenotype.
MATCH (r:Run {id: $run}), (other:Run {id: $other})
WITH r, other, [each IN [r, other] WHERE each.history = 'pruned' | each.id][0] AS pruned
// Cypher cannot raise an error, but a date that does not parse shows its text.
WHERE CASE
  WHEN r.case_set <> other.case_set
    THEN date('Run ' + r.id + ' is not on the same cases as run ' + other.id +
              ', so their phenotypes cannot be compared.')
  WHEN pruned IS NOT NULL AND NOT coalesce($accept_pruned, false)
    THEN date('Run ' + pruned + ' is pruned, and this question needs --history all.')
END IS NULL
WITH r, other LIMIT 1
MATCH (r)-[ours:HAD]->(p)
UNWIND [(p)<-[had:HAD]-(other) | had] AS theirs
RETURN p.id AS phenotype, p.score AS score, ours.taxa AS taxa, theirs.taxa AS other_taxa,
       ours.first_time AS first_time, theirs.first_time AS other_first_time
ORDER BY score DESC, phenotype LIMIT coalesce(toInteger($limit), 100)
