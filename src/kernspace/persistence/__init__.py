"""Model files, and writing any file so that a crash leaves the old one whole."""
