// Which taxa lead from a root to this one, and which mutations made each?
// $run: the run's id [the study's only run]
// $taxon: the last taxon of the lineage [the winner]
MATCH (r:Run {id: $run})
WITH coalesce($taxon, r.winner) AS id
MATCH (last:Taxon {run: $run, id: id}) USING INDEX SEEK last:Taxon(run, id)
// The limit makes the planner find the taxon first, whatever its statistics say.
WITH last LIMIT 1
MATCH (last)<-[:PARENT_OF*0..]-(t)
WITH DISTINCT t
// One projection reads the properties in one pass.
WITH t {.id, .depth, .origin_time, .score, .offspring, .mutation_site, .mutation_value,
        .mutation_text, .name, .source_id} AS t
RETURN t.id AS id, t.depth AS depth, t.origin_time AS origin_time, t.score AS score,
       t.offspring AS offspring, t.mutation_site AS mutation_site,
       t.mutation_value AS mutation_value, t.mutation_text AS mutation_text,
       coalesce(t.name, t.source_id) AS name
ORDER BY depth, id
