"""Learning from labels: class subspaces, Fisher's discriminant and joint kernel PCA."""
