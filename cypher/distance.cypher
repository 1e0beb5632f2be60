// How many edges lie between two taxa, by way of their nearest common ancestor?
// $run: the run's id [the study's only run]
// $a: a taxon
// $b: another taxon [the winner]
// With no rows: they have no common ancestor.
MATCH (r:Run {id: $run})
UNWIND [$a, coalesce($b, r.winner)] AS id
CALL (id) {
  MATCH (start:Taxon {run: $run, id: id}) USING INDEX SEEK start:Taxon(run, id)
  WITH start LIMIT 1
  MATCH path = (start)<-[:PARENT_OF*0..]-(t)
  // Asked only for the shortest length, Neo4j visits each ancestor once and builds no path.
  RETURN t, min(length(path)) AS steps
}
WITH t, sum(steps) AS distance, count(*) AS lineages, min(CASE WHEN id = $a THEN steps END) AS from_a
WHERE lineages = 2
WITH t, distance, from_a ORDER BY distance, t.id LIMIT 1
RETURN distance AS distance, t.id AS ancestor, from_a AS from_a, distance - from_a AS from_b
