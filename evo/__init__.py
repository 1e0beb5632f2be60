"""The in-memory engine: problems, sampling, estimation, selection and phylogeny tracking."""

from phylolex.evo.errors import PhylolexError
lazy from phylolex.evo.engine import Evolution
lazy from phylolex.evo.selection import lexicase
lazy from phylolex.evo.settings import Settings

__all__ = ["Evolution", "PhylolexError", "Settings", "lexicase"]
