// At which steps did this taxon's lineage gain the most score, and lose the most?
// $run: the run's id [the study's only run]
// $taxon: the last taxon of the lineage [the winner]
// $limit: how many gains to show, and how many losses [5]
// Needs: score.
// With no rows: the score never changed along this lineage.
MATCH (r:Run {id: $run})
WITH coalesce($taxon, r.winner) AS id
MATCH (last:Taxon {run: $run, id: id}) USING INDEX SEEK last:Taxon(run, id)
WITH last LIMIT 1
MATCH (last)<-[:PARENT_OF*0..]-(t)
WITH DISTINCT t
// Cypher cannot raise an error, but a date that does not parse shows its text.
WITH t, CASE WHEN t.score IS NULL
  THEN date('Run ' + $run + ' has no score for taxon ' + toString(t.id) +
            ' of this lineage, so its gains and losses are unknown.').year
  ELSE t.score END AS score
MATCH (t)<-[:PARENT_OF]-(parent)
WITH t, parent, score - parent.score AS change
WHERE change > 0 OR change < 0
WITH t, parent, change ORDER BY abs(change) DESC, t.id, parent.id
WITH change > 0 AS is_gain, collect([t, parent, change])[..coalesce(toInteger($limit), 5)] AS steps
UNWIND steps AS step
WITH step[0] AS t, step[1] AS parent, step[2] AS change
RETURN change AS change, t.id AS id, parent.id AS parent, t.origin_time AS origin_time,
       t.score AS score, t.mutation_site AS mutation_site, t.mutation_value AS mutation_value,
       t.mutation_text AS mutation_text
ORDER BY change DESC, id, parent
