"""What a study's tables say."""

lazy from phylolex.analysis.communities.assembling import assemble
lazy from phylolex.analysis.communities.options import AssemblySettings
lazy from phylolex.analysis.communities.pools import TooMuchWorkError
lazy from phylolex.analysis.communities.prediction import check_prediction
lazy from phylolex.analysis.communities.probabilities import (
    Estimate,
    estimate_lexicase_probabilities,
    lexicase_probabilities,
)
lazy from phylolex.analysis.demonstration import demo
lazy from phylolex.analysis.figures import draw
lazy from phylolex.analysis.lineages.collapsing import collapse_by_phenotype
lazy from phylolex.analysis.networks.landscaping import landscape
lazy from phylolex.analysis.summary import stats

__all__ = [
    "AssemblySettings",
    "Estimate",
    "TooMuchWorkError",
    "assemble",
    "check_prediction",
    "collapse_by_phenotype",
    "demo",
    "draw",
    "estimate_lexicase_probabilities",
    "landscape",
    "lexicase_probabilities",
    "stats",
]
