// Which taxon of the whole run first solved each case? A case that none solved has no row.
// $run: the run's id [the study's only run]
// $threshold: the least score that solves a case [1 for programs, and 96 for the diagnostics]
// $accept_pruned: true takes a pruned run, and answers for the living and their ancestors [false]
// Needs: scores on cases, origin_time, the whole history.
// With no rows: no recorded taxon solved a case.
MATCH (r:Run {id: $run})
// Cypher cannot raise an error, but a date that does not parse shows its text.
WHERE CASE WHEN r.history = 'pruned' AND NOT coalesce($accept_pruned, false)
  THEN date('Run ' + r.id + ' is pruned, and this question needs --history all.') END IS NULL
WITH r, coalesce($threshold, r.pass_mark) AS mark
WHERE CASE WHEN mark IS NULL
  THEN date('Run ' + r.id + ' has no score that solves a case, so give a threshold.') END IS NULL
WITH r, mark LIMIT 1
MATCH (r)-[had:HAD]->(p)
WITH mark, p, [had.first_time, had.first_taxon] AS first ORDER BY first
WITH mark, collect([p, first]) AS arrivals WHERE size(arrivals) > 0
// Phenotypes are taken in turn, and each is tried only on the cases that are still open.
WITH reduce(state = {open: range(0, size(arrivals[0][0].scores) - 1), solved: []},
            arrival IN arrivals |
  CASE WHEN state.open = [] THEN state ELSE [scores IN [arrival[0].scores] |
    CASE WHEN any(i IN state.open WHERE scores[i] >= mark) THEN {
      open: [i IN state.open WHERE NOT scores[i] >= mark],
      solved: state.solved + [i IN state.open WHERE scores[i] >= mark | arrival[1] + i]
    } ELSE state END][0] END).solved AS solved
UNWIND solved AS row
RETURN row[2] AS case_index, row[1] AS id, row[0] AS origin_time
ORDER BY case_index
