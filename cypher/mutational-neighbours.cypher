// Which phenotypes do this one's mutants have, and how often?
// $network: the network's id [the study's only one]
// $phenotype: the start of a phenotype's id, or an NK genome's id
// With no rows: this network has no sample of that phenotype's mutants.
MATCH (p:Phenotype {id: $phenotype}) USING INDEX SEEK p:Phenotype(id)
WITH p LIMIT 1
MATCH (p)-[edge:MUTATES_TO {network: $network}]->(q)
RETURN q.id AS id, q.genome AS genome, q.score AS score, q.solution AS solution,
       q = p AS neutral, edge.count AS count, edge.probability AS probability
ORDER BY probability DESC, id
