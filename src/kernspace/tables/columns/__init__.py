"""What each column of a table is, and which ones a model takes."""
