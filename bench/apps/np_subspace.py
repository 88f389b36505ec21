#!/usr/bin/python3
"""Subspace iteration: one fixed symmetric matrix times a changing thin block.

Check: the leading eigenvalues are known by construction; residuals without BLAS.
"""

import os
import sys

try:
    import numpy as np
except ModuleNotFoundError:
    print("np_subspace: SKIP needs the Debian package python3-numpy")
    sys.exit(77)

n = round(2000 * float(os.environ.get("SIZE", 1)))
k = max(n // 32, 2)
steps = 40
rng = np.random.default_rng(3)

# A = H diag(levels) H for the reflection H = I - 2 u u^T.
leading = np.linspace(3, 4, k)
levels = rng.permutation(np.concatenate([leading, rng.uniform(-1, 1, n - k)]))
u = rng.standard_normal(n)
u /= np.sqrt((u * u).sum())
w = 2 * (levels - (levels * u * u).sum()) * u
a = np.diag(levels) - np.outer(u, w) - np.outer(w, u)

basis = rng.standard_normal((n, k))
for _ in range(steps):
    basis = np.linalg.qr(a @ basis)[0]
values, rotation = np.linalg.eigh(basis.T @ (a @ basis))
vectors = basis @ rotation

error = np.max(
    [
        abs(values - leading).max(),
        abs(np.einsum("ij,j->i", a, vectors.sum(axis=1)) - (vectors * values).sum(axis=1)).max(),
    ]
)

ok = error < 1e-11
print(f"np_subspace: {'PASS' if ok else 'FAIL'} n={n} k={k} steps={steps} error={error:.1e}")
sys.exit(0 if ok else 1)
