"""Sharing records through Neo4j: a lab's server, and dumps."""
