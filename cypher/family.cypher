// What does this taxon's recent family look like? Neo4j Browser draws the answer.
// $run: the run's id [the study's only run]
// $taxon: the taxon [the winner]
// $limit: how many taxa of its lineage to show, each with its children [20]
// On a pruned run: children with no living descendants are left out; --history all records them.
MATCH (r:Run {id: $run})
WITH coalesce($taxon, r.winner) AS id
MATCH (last:Taxon {run: $run, id: id}) USING INDEX SEEK last:Taxon(run, id)
WITH last LIMIT 1
MATCH (last)<-[:PARENT_OF*0..]-(parent)
WITH DISTINCT parent
WITH parent ORDER BY parent.depth DESC, parent.id LIMIT coalesce(toInteger($limit), 20)
MATCH (parent)-[edge:PARENT_OF]->(child)
WHERE child.run = $run
WITH parent, edge, child ORDER BY parent.depth, parent.id, child.id
RETURN parent AS parent, edge AS edge, child AS child
