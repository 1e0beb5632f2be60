// From which communities does no known path lead to a solution, and is it certain that none does?
// $assembly: the assembly graph's id [the study's only one]
MATCH (a:Assembly {id: $assembly})
WITH a LIMIT 1
// Two searches backwards do for all communities: one from the solutions, and one from the
// frontier and the partly measured.
CALL (a) {
  MATCH (a)<-[:SOLVES|ASSEMBLES_TO*]-(c)
  WITH DISTINCT c
  RETURN c, 2 AS hope
  UNION ALL
  MATCH (a)<-[:OPEN_IN|ASSEMBLES_TO*]-(c)
  WITH DISTINCT c
  RETURN c, 1 AS hope
  UNION ALL
  MATCH (c:Community {assembly: $assembly}) USING INDEX SEEK c:Community(assembly, id)
  WHERE c.id >= 0
  RETURN c, 0 AS hope
}
WITH a, c, max(hope) AS hope
WHERE hope < 2
// Without `record`, a load is under way.
WITH c, a.record IS NOT NULL AND (hope = 0 OR NOT coalesce(a.solution_may_exist, true)) AS certain
ORDER BY certain DESC, c.hitting_probability DESC, c.id
RETURN c.id AS id, c.members AS members, c.status AS status,
       c.hitting_probability AS hitting_probability, certain AS certain
