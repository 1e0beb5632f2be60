name: phylolex

services:
  neo4j:
    image: neo4j:2026.08.1-community
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD to at least 8 characters}
      # In these names "_" stands for "." and "__" for "_".
      NEO4J_server_fleet__discovery_enabled: "false"
      NEO4J_dbms_fleet__manager_enabled: "false"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_internal_dbms_cypher__ip__blocklist: 0.0.0.0/0,::/0
      NEO4J_server_memory_heap_max__size: 2g
      NEO4J_server_memory_pagecache_size: 1g
      NEO4J_db_memory_transaction_max: 512m
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - graph:/data
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:7474"]
      interval: 3s
      retries: 40

  phylolex:
    profiles: [tool]
    build:
      context: ..
      dockerfile: docker/Dockerfile
    depends_on:
      neo4j:
        condition: service_healthy
    environment:
      NEO4J_URI: bolt://neo4j:7687
      NEO4J_PASSWORD: ${NEO4J_PASSWORD}
    volumes:
      - studies:/studies
      - cache:/cache

volumes:
  cache:
  graph:
  studies:
