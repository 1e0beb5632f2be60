// In which communities does assembly end, and how likely is each?
// $assembly: the assembly graph's id [the study's only one]
// With no rows: the explored part of this graph has no sink.
MATCH (a:Assembly {id: $assembly})
WITH a LIMIT 1
MATCH (c:Community {assembly: $assembly}) USING INDEX SEEK c:Community(assembly, id)
WHERE c.id >= 0 AND c.sink
WITH a, c, [(c)-[:CONTAINS]->(p) | p] AS members
UNWIND members AS p
WITH c, members, min([(p)<-[sample:INCLUDES]-(a) | sample.mutants][0]) AS fewest_mutants
RETURN c.id AS id, c.members AS members, c.hitting_probability AS hitting_probability,
       c.solution AS solution, fewest_mutants AS fewest_mutants,
       // An NK site has a score, and is not passed or failed.
       CASE WHEN members[0].genome IS NULL AND members[0].scores[0] IN [0, 1] THEN
         [i IN range(0, size(members[0].scores) - 1) WHERE all(p IN members WHERE p.scores[i] < 1)]
       END AS failed_by_all
ORDER BY hitting_probability DESC, id
