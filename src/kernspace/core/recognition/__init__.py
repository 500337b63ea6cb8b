"""Class subspaces, Fisher's discriminant, joint kernel PCA and the subspace map."""
