"""The `phylolex` command."""

lazy from phylolex.cli.app import main

__all__ = ["main"]
