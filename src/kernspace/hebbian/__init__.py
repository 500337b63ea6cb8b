"""The published gradient learners: SubKHA, KHA and GHA."""
