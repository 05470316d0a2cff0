"""Tuning Python functions and kernels on the fleet. docs/functions.md describes it."""
