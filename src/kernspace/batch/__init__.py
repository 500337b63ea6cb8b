"""Kernel PCA of a table: the exact solver, and the subset solver with its growing basis."""
