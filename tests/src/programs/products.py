"""One product by NumPy and one by SciPy, each through its own library."""

import sys

import numpy as np
import scipy.linalg

n = int(sys.argv[1])
rng = np.random.default_rng(0)
a, b = rng.integers(-8, 8, (2, n, n)).astype(np.float64)  # So that products are exact.
x = rng.integers(-8, 8, n).astype(np.float64)
expected = np.einsum("ij,j", a, np.einsum("ij,j", b, x))
for c in a @ b, scipy.linalg.blas.dgemm(1.0, a, b):
    assert np.array_equal(np.einsum("ij,j", c, x), expected)
