// Which is the most recent common ancestor of two taxa, or of a set? It may be one of them.
// $run: the run's id [the study's only run]
// $a: a taxon, or a list of taxa
// $b: another taxon [the winner, if a is one taxon]
// With no rows: they have no common ancestor.
MATCH (r:Run {id: $run})
WITH CASE WHEN $a IS :: LIST<ANY> THEN $a + coalesce($b, []) ELSE [$a, coalesce($b, r.winner)] END AS ids
CALL (ids) {
  UNWIND ids AS id
  MATCH (t:Taxon {run: $run, id: id}) USING INDEX SEEK t:Taxon(run, id)
  RETURN count(t) AS found, count(t.jump) AS chains
}
CALL (ids, found, chains) {
  // Where each has one line of ancestors, jump pointers bring a pair together in under 200 moves.
  WITH * WHERE chains = size(ids)
  WITH reduce(common = ids[0], next IN ids[1..] |
    reduce(pair = [common, next], move IN range(1, 200) |
      CASE WHEN pair[0] <> pair[1] THEN COLLECT {
        UNWIND pair AS id
        MATCH (t:Taxon {run: $run, id: id}) USING INDEX SEEK t:Taxon(run, id)
        WITH t LIMIT 2
        MATCH (jump:Taxon {run: $run, id: t.jump}) USING INDEX SEEK jump:Taxon(run, id)
        WITH t, jump ORDER BY t.depth
        WITH collect(t {.id, .depth, .jump, lands: jump.depth,
                        parent: [(t)<-[:PARENT_OF]-(parent) | parent.id][0]}) AS both
        WITH both[0] AS high, both[1] AS low WHERE low.depth > 0
        RETURN CASE WHEN low.lands >= high.depth THEN [high.id, low.jump]
                    WHEN low.depth > high.depth THEN [high.id, low.parent]
                    WHEN low.jump <> high.jump THEN [high.jump, low.jump]
                    ELSE [high.parent, low.parent] END
      }[0] ELSE pair END
    )[0]) AS common
  MATCH (t:Taxon {run: $run, id: common}) USING INDEX SEEK t:Taxon(run, id)
  RETURN t
  UNION ALL
  // Else every ancestry is walked, and there can be several that are the parent of no common one.
  WITH * WHERE chains < found
  UNWIND ids AS id
  CALL (id) {
    MATCH (start:Taxon {run: $run, id: id}) USING INDEX SEEK start:Taxon(run, id)
    WITH start LIMIT 1
    MATCH (start)<-[:PARENT_OF*0..]-(t)
    RETURN DISTINCT t
  }
  WITH t, size(ids) AS due, count(*) AS lineages WHERE lineages = due
  UNWIND [[t, 0]] + [(t)<-[:PARENT_OF]-(parent) | [parent, 1]] AS pair
  WITH pair[0] AS t, sum(pair[1]) AS common_children WHERE common_children = 0
  RETURN t
}
RETURN t.id AS id, t.depth AS depth, t.origin_time AS origin_time,
       t.destruction_time AS destruction_time, t.score AS score
ORDER BY id
