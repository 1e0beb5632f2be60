// Which runs and taxa had this phenotype?
// $phenotype: the start of a phenotype's id, or an NK genome's id
// $runs: a list of runs' ids; in Neo4j Browser, null means all on the server [the study's runs]
// Needs: phenotypes.
// On a pruned run: extinct branches are left out; --history all --phenotypes records them.
// With no rows: no recorded taxon had that phenotype.
MATCH (p:Phenotype {id: $phenotype}) USING INDEX SEEK p:Phenotype(id)
WITH p LIMIT 1
MATCH (p)<-[:HAS_PHENOTYPE]-(t)
WHERE t.run IS NOT NULL AND ($runs IS NULL OR t.run IN $runs)
RETURN t.run AS run, t.id AS id, t.depth AS depth, t.origin_time AS origin_time,
       t.destruction_time AS destruction_time, t.offspring AS offspring
ORDER BY run, id
