// Where did this taxon's lineage first solve each case, and where did it lose it again?
// $run: the run's id [the study's only run]
// $taxon: the last taxon of the lineage [the winner]
// $threshold: the least score that solves a case [1 for programs, and 96 for the diagnostics]
// Needs: scores on cases.
MATCH (r:Run {id: $run})
// Cypher cannot raise an error, but a date that does not parse shows its text.
WITH r, coalesce($threshold, r.pass_mark) AS mark
WHERE CASE WHEN mark IS NULL
  THEN date('Run ' + r.id + ' has no score that solves a case, so give a threshold.') END IS NULL
MATCH (last:Taxon {run: $run, id: coalesce($taxon, r.winner)}) USING INDEX SEEK last:Taxon(run, id)
WITH last, mark LIMIT 1
CALL (last, mark) {
  MATCH (last)<-[:PARENT_OF*0..]-(t)
  WITH DISTINCT t
  WITH t, [(t)-[:HAS_PHENOTYPE]->(p) | p][0] AS own,
       [(t)<-[:PARENT_OF]-()-[:HAS_PHENOTYPE]->(p) | p] AS inherited
  WHERE inherited <> [own] OR t = last
  WITH t, own.scores AS now, [p IN inherited | p.scores] AS before
  // A case is gained if no parent solved it, and lost if one did.
  UNWIND [i IN range(0, size(now) - 1)
          WHERE (now[i] >= mark) <> any(was IN before WHERE was[i] >= mark) OR t = last] AS i
  WITH t, i, now[i] >= mark AS solves, any(was IN before WHERE was[i] >= mark) AS did
  ORDER BY t.origin_time, t.depth, t.id
  RETURN i, collect(CASE WHEN solves AND NOT did THEN t END) AS gains,
         collect(CASE WHEN did AND NOT solves THEN t END) AS losses,
         count(CASE WHEN t = last AND solves THEN 1 END) > 0 AS kept
}
RETURN i AS case_index, gains[0].id AS first_solved_by, gains[0].origin_time AS first_solved_at,
       size(gains) AS times_gained, [t IN losses | t.id] AS lost_by,
       [t IN losses | t.origin_time] AS lost_at, kept AS solved_at_end
ORDER BY case_index
