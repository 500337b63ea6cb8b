"""The published Hebbian learners: GHA, KHA and SubKHA."""
