#!/usr/bin/python3
"""Factor once with scipy.linalg.lu_factor, then solve many times.

Each solution is the next right-hand side, as in implicit time stepping.
Check: the backward error of every solve, on a probe, without BLAS.
"""

import os
import sys

try:
    import numpy as np
    import scipy.linalg
except ModuleNotFoundError:
    print("sp_lu: SKIP needs the Debian package python3-scipy")
    sys.exit(77)

n = round(2000 * float(os.environ.get("SIZE", 1)))
columns, solves = 16, 80
rng = np.random.default_rng(8)
a = rng.standard_normal((n, n))
b = np.asfortranarray(rng.standard_normal((n, columns)))

factors = scipy.linalg.lu_factor(a)
errors = []
for _ in range(solves):
    x = scipy.linalg.lu_solve(factors, b, check_finite=False)
    residual = np.einsum("ij,j->i", a, x.sum(axis=1)) - b.sum(axis=1)
    errors.append(abs(residual).max() / (n * columns * abs(x).max()))
    b = x / abs(x).max()
error = np.max(errors)

ok = error < 1e-13
print(f"sp_lu: {'PASS' if ok else 'FAIL'} n={n} solves={solves} error={error:.1e}")
sys.exit(0 if ok else 1)
