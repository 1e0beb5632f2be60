# phylolex without Java: it talks to the Neo4j in compose.yaml, or to the one in NEO4J_URI.
FROM python:3.15-slim

COPY . /opt/phylolex
RUN pip install --no-cache-dir /opt/phylolex \
    && useradd --create-home researcher \
    && install --directory --mode=1777 /cache /studies

ENV PHYLOLEX_CACHE=/cache
USER researcher
WORKDIR /studies
ENTRYPOINT ["phylolex"]
CMD ["--help"]
