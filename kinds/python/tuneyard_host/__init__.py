"""Compiles and runs users' Python on a worker. kinds/python/host.h says how it gets there."""
