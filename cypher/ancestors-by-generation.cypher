// In each generation, how many of this taxon's ancestors were born, and how many were alive?
// $run: the run's id [the study's only run]
// $taxon: the descendant, which counts too [the winner]
// Needs: origin_time.
MATCH (r:Run {id: $run})
WITH coalesce($taxon, r.winner) AS id, 'destruction_time' IN r.known AS knows_ends
MATCH (last:Taxon {run: $run, id: id}) USING INDEX SEEK last:Taxon(run, id)
WITH last, knows_ends, toInteger(ceil(last.origin_time)) AS latest LIMIT 1
MATCH (last)<-[:PARENT_OF*0..]-(t)
WITH DISTINCT t, knows_ends, latest
WITH knows_ends, latest, toInteger(ceil(t.origin_time)) AS first,
     CASE WHEN knows_ends THEN coalesce(toInteger(ceil(t.destruction_time)), latest + 1) END AS gone
// A taxon that came and went between two generations is born, and never alive.
UNWIND [first] + range(first + 1, CASE WHEN gone > latest THEN latest ELSE coalesce(gone - 1, first) END)
  AS generation
WITH generation, knows_ends, count(CASE WHEN generation = first THEN 1 END) AS born,
     count(CASE WHEN generation < gone THEN 1 END) AS alive
RETURN generation AS generation, born AS born, CASE WHEN knows_ends THEN alive END AS alive
ORDER BY generation
