// Which is the most recent common ancestor of two taxa? No row means that they have none.
// $run: the run's id [the study's only run]
// $a: one taxon
// $b: the other taxon [the winner]
MATCH (r:Run {id: $run})
UNWIND [$a, coalesce($b, r.winner)] AS id
CALL (id) {
  MATCH (start:Taxon {run: $run, id: id}) USING INDEX SEEK start:Taxon(run, id)
  WITH start LIMIT 1
  MATCH (start)<-[:PARENT_OF*0..]-(t)
  RETURN DISTINCT t
}
WITH t, count(*) AS lineages
WHERE lineages = 2
// A taxon counts as its own ancestor. The most recent are the parent of no other common one.
UNWIND [[t, 0]] + [(t)<-[:PARENT_OF]-(parent) | [parent, 1]] AS pair
WITH pair[0] AS t, sum(pair[1]) AS common_children
WHERE common_children = 0
RETURN t.id AS id, t.depth AS depth, t.origin_time AS origin_time,
       t.destruction_time AS destruction_time, t.score AS score
ORDER BY id
