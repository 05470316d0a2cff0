"""Whole models. docs/models.md describes them, and `tuneyard` itself has their names."""

from tuneyard import _torch_check as _torch_check
