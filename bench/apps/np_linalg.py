#!/usr/bin/python3
"""One call each of numpy.linalg solve, cholesky, qr, eigh and svd.

Check: each factorisation is applied to a probe vector without BLAS.
"""

import os
import sys

try:
    import numpy as np
    from numpy.typing import NDArray
except ModuleNotFoundError:
    print("np_linalg: SKIP needs the Debian package python3-numpy")
    sys.exit(77)

Array = NDArray[np.float64]


def apply(*operands: Array) -> Array:
    """Multiply matrices into the last operand, a vector, without BLAS."""
    *matrices, vector = operands
    for matrix in reversed(matrices):
        vector = np.einsum("ij,j->i", matrix, vector)
    return vector


def distance(got: Array, expected: Array) -> float:
    return float(abs(got - expected).max() / abs(expected).max())


n = round(1000 * float(os.environ.get("SIZE", 1)))
rng = np.random.default_rng(5)
a = rng.standard_normal((n, n))
spd = a + a.T + 4 * np.sqrt(n) * np.eye(n)
b = rng.standard_normal((n, 16))
p = rng.standard_normal(n)

x = np.linalg.solve(a, b)
lower = np.linalg.cholesky(spd)
q, r = np.linalg.qr(a)
w, v = np.linalg.eigh(spd)
u, s, vt = np.linalg.svd(a)

errors = {
    "solve": abs(apply(a, x.sum(axis=1)) - b.sum(axis=1)).max() / (n * abs(x).max()),
    "cholesky": distance(apply(lower, lower.T, p), apply(spd, p)),
    "qr": distance(apply(q, np.triu(r), p), apply(a, p)) + distance(apply(q.T, q, p), p),
    "eigh": distance(apply(v * w, v.T, p), apply(spd, p)) + distance(apply(v.T, v, p), p),
    "svd": distance(apply(u * s, vt, p), apply(a, p)) + distance(apply(u.T, u, vt, vt.T, p), p),
}

ok = all(e < 1e-12 for e in errors.values())
details = " ".join(f"{name}={e:.1e}" for name, e in errors.items())
print(f"np_linalg: {'PASS' if ok else 'FAIL'} n={n} {details}")
sys.exit(0 if ok else 1)
