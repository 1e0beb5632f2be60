"""What a study's tables say."""

lazy from phylolex.analysis.demonstration import demo
lazy from phylolex.analysis.summary import stats

__all__ = ["demo", "stats"]
