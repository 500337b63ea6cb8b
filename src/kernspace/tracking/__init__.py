"""Following an object through a video, with a subspace for it and one for its surroundings."""
