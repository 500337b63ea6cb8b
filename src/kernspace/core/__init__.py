"""Array maths, with no knowledge of scikit-learn or files.

rows --Kernel--> Basis --coordinates--> Moments --eigenvectors--> Subspace
"""
