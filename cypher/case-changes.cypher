// At which mutations did this taxon's lineage gain or lose a case?
// $run: the run's id [the study's only run]
// $taxon: the last taxon of the lineage [the winner]
// Needs: scores on cases.
MATCH (r:Run {id: $run})
WITH coalesce($taxon, r.winner) AS id
MATCH (last:Taxon {run: $run, id: id}) USING INDEX SEEK last:Taxon(run, id)
WITH last LIMIT 1
MATCH (last)<-[:PARENT_OF*0..]-(t)
WITH DISTINCT t
// Comprehensions keep the planner from starting at the phenotypes, which many runs share.
WITH t, [(t)-[:HAS_PHENOTYPE]->(p) | p][0] AS after
UNWIND [(t)<-[:PARENT_OF]-(parent)-[:HAS_PHENOTYPE]->(p) WHERE p <> after | [t, parent, p]] AS step
WITH step[0] AS t, step[1] AS parent, step[2].scores AS was, after.scores AS now
WITH t {.id, .depth, .origin_time, .score, .mutation_site, .mutation_value, .mutation_text} AS t,
     parent, was, now
RETURN t.id AS id, parent.id AS parent, t.depth AS depth, t.origin_time AS origin_time,
       t.score AS score,
       coalesce(t.mutation_text, [i IN range(0, coalesce(size(t.mutation_site), 0) - 1) |
         toString(t.mutation_site[i]) + ': ' + toString(t.mutation_value[i])]) AS mutations,
       [i IN range(0, size(now) - 1) WHERE now[i] > was[i]] AS gained,
       [i IN range(0, size(now) - 1) WHERE now[i] < was[i]] AS lost
ORDER BY depth, id, parent
