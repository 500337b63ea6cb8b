"""Kernel PCA of a stream: buffering, settling the scale, and a basis that follows the rows."""
