"""The readers of all formats but delimited text, and the choice of a reader for a file."""
