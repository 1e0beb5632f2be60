// Has the population coalesced, and when? Only --history all has the takeover time.
// $run: the run's id [the study's only run]
// Needs: who lives.
MATCH (r:Run {id: $run})
CALL (r) {
  UNWIND r.mrca AS id
  MATCH (t:Taxon {run: $run, id: id}) USING INDEX SEEK t:Taxon(run, id)
  RETURN max(t.origin_time) AS origin_time
}
CALL () {
  MATCH (t:Founder {run: $run}) USING INDEX SEEK t:Founder(run, id)
  WHERE t.id IS NOT NULL AND t.living_descendants > 0
  RETURN count(t) AS founders
}
RETURN size(r.mrca) > 0 AS coalesced, r.mrca AS mrca, origin_time AS origin_time,
       CASE WHEN 'origin_time' IN r.known THEN r.generation - origin_time END AS time_ago,
       r.takeover_time AS takeover_time,
       r.living_taxa AS living_taxa, founders AS founders_left
