"""The Laplacian kernel's block, compiled for large ones and by SciPy for small ones."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from truth import gram

from kernspace.core.kernels import Laplacian


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-12), (np.float32, 1e-5)])
@pytest.mark.parametrize("shape", [(5, 3), (3000, 1), (1001, 4), (300, 31), (40, 502)])
def test_a_block_equals_scikit_learns_in_the_precision_of_its_rows(rng, shape, dtype, rtol):
    rows, landmarks = (rng.normal(size=(n, shape[1])).astype(dtype) for n in (shape[0], 203))
    gamma = 1 / shape[1]
    block = Laplacian(gamma)(rows, landmarks)
    assert block.dtype == dtype
    assert_allclose(block, gram(rows, landmarks, "laplacian", gamma), rtol)


def test_small_tables_and_other_kernels_do_not_wait_for_numba():
    script = (
        "import sys, numpy as np; from kernspace import KernelPCA;"
        "X = np.random.default_rng(0).normal(size=(5000, 4));"
        "KernelPCA().fit(X); KernelPCA(kernel='laplacian').fit(X[:200]);"
        "print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
