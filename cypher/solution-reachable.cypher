// Can a solution be reached from this community: yes, no or unknown?
// $assembly: the assembly graph's id [the study's only one]
// $community: the id of the community to start from [the start]
MATCH (origin:Community {assembly: $assembly, id: coalesce($community, 0)})
USING INDEX SEEK origin:Community(assembly, id)
WITH origin LIMIT 1
MATCH (origin)-[:ASSEMBLES_TO*0..]->(c)
WITH DISTINCT c
WITH count(c) AS communities, count(CASE WHEN c.solution THEN 1 END) AS solutions,
     count(CASE c.status WHEN 'frontier' THEN 1 END) AS frontier,
     count(CASE c.status WHEN 'partly measured' THEN 1 END) AS partly_measured
WHERE communities > 0
MATCH (a:Assembly {id: $assembly})
RETURN CASE
         WHEN solutions > 0 THEN 'yes'
         WHEN a.record IS NULL THEN 'unknown' // a load is under way
         WHEN frontier + partly_measured = 0 OR NOT a.solution_may_exist THEN 'no'
         ELSE 'unknown'
       END AS reachable,
       communities AS communities, solutions AS solutions, frontier AS frontier,
       partly_measured AS partly_measured
