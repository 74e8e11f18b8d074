"""Checks the promise, against a rebuild or on a sample, and repairs the warehouse by a rebuild."""
