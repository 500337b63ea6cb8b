"""Models that learn from labels or numbers.

- `regressor` and `fisher` are ridge regressions: `ridge`, `ridge_stream`, `blend`, `discriminant`.
- `subspace_classifier` has a subspace for each class: the modules named `class_*`.
- `joint` is kernel PCA of (input, output) pairs: `pairs` and the modules named `joint_*`.
- `kernel_search` learns a kernel for the first three: `sample`, `ridge_trial`, `metric*`, `ramps`.
"""
