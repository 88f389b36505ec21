#!/usr/bin/python3
"""scipy.linalg.expm of a skew-symmetric matrix, then time steps with the result.

Check: a Taylor series applied to a probe vector without BLAS.
"""

import os
import sys

try:
    import numpy as np
    import scipy.linalg
except ModuleNotFoundError:
    print("sp_expm: SKIP needs the Debian package python3-scipy")
    sys.exit(77)

n = round(1000 * float(os.environ.get("SIZE", 1)))
time, steps = 8, 4
np.random.seed(7)  # expm estimates norms with random vectors
rng = np.random.default_rng(7)
g = rng.standard_normal((n, n))
generator = (g - g.T) / np.sqrt(8 * n)  # spectral radius close to 1

propagator = scipy.linalg.expm(time * generator)
state = propagator
for _ in range(steps - 1):
    state = propagator @ state

probe = rng.standard_normal(n)
expected = probe.copy()
for _ in range(time * steps // 4):
    term = expected
    for order in range(1, 36):
        term = np.einsum("ij,j->i", generator, term) * (4 / order)
        expected = expected + term
error = abs(np.einsum("ij,j->i", state, probe) - expected).max() / abs(expected).max()

ok = error < 1e-11
print(f"sp_expm: {'PASS' if ok else 'FAIL'} n={n} error={error:.1e}")
sys.exit(0 if ok else 1)
