// Which taxa were alive at this time?
// $run: the run's id [the study's only run]
// $time: a generation, or a time in an imported file's units [the last]
// $accept_pruned: true takes a pruned run, and answers for the living and their ancestors [false]
// Needs: origin_time, destruction_time, the whole history.
// With no rows: no recorded taxon was alive then.
MATCH (r:Run {id: $run})
WITH r, coalesce($time, r.generation) AS time
// Cypher cannot raise an error, but a date that does not parse shows its text.
WHERE CASE
  WHEN NOT 'destruction_time' IN r.known
    THEN date('Run ' + r.id + ' does not say when its taxa died.')
  WHEN time > r.generation
    THEN date('Run ' + r.id + ' is recorded only up to ' + toString(r.generation) + '.')
  WHEN r.history = 'pruned' AND time < r.generation AND NOT coalesce($accept_pruned, false)
    THEN date('Run ' + r.id + ' is pruned, and this question needs --history all.')
END IS NULL
WITH time LIMIT 1
MATCH (t:Taxon {run: $run}) USING INDEX SEEK t:Taxon(run, id)
WHERE t.id IS NOT NULL AND t.origin_time <= time AND coalesce(t.destruction_time > time, true)
RETURN t.id AS id, t.depth AS depth, t.origin_time AS origin_time,
       t.destruction_time AS destruction_time, t.score AS score
ORDER BY id
