// Which communities can be reached from this one? It counts itself.
// $assembly: the assembly graph's id [the study's only one]
// $community: the id of the community to start from [the start]
MATCH (origin:Community {assembly: $assembly, id: coalesce($community, 0)})
USING INDEX SEEK origin:Community(assembly, id)
WITH origin LIMIT 1
MATCH (origin)-[:ASSEMBLES_TO*0..]->(c)
// With DISTINCT each community is visited once, however many paths and cycles lead to it.
WITH DISTINCT c
RETURN c.id AS id, c.members AS members, c.status AS status, c.solution AS solution
ORDER BY id
