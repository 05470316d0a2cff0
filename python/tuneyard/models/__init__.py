"""Whole models. docs/models.md describes them, and `tuneyard` itself has their names."""
