"""Phenotype mutation networks."""
