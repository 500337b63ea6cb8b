"""The self-organising map of subspaces, for clustering and for classification."""
