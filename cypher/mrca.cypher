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
        MATCH (high:Taxon {run: $run, id: pair[0]}) USING INDEX SEEK high:Taxon(run, id)
        WITH high LIMIT 1
        MATCH (low:Taxon {run: $run, id: pair[1]}) USING INDEX SEEK low:Taxon(run, id)
        WITH high, low LIMIT 1
        MATCH (landing:Taxon {run: $run, id: low.jump}) USING INDEX SEEK landing:Taxon(run, id)
        OPTIONAL MATCH (high)<-[:PARENT_OF]-(above_high)
        OPTIONAL MATCH (low)<-[:PARENT_OF]-(above_low)
        RETURN CASE
          WHEN low.depth < high.depth THEN [low.id, high.id]
          WHEN low.depth = 0 THEN null
          WHEN landing.depth >= high.depth THEN [high.id, low.jump]
          WHEN low.depth > high.depth THEN [high.id, above_low.id]
          WHEN low.jump <> high.jump THEN [high.jump, low.jump]
          ELSE [above_high.id, above_low.id]
        END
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
       t.destruction_time AS destruction_time, t.score AS score,
       coalesce(t.name, t.source_id) AS name
ORDER BY id
