#!/usr/bin/python3
"""scikit-learn non-negative matrix factorisation by multiplicative updates.

Check: the same updates are repeated without BLAS, and the planted factors are fitted.
"""

import os
import sys

try:
    import numpy as np
    from numpy.typing import NDArray
    from sklearn.decomposition import NMF
except ModuleNotFoundError:
    print("sk_nmf: SKIP needs the Debian package python3-sklearn")
    sys.exit(77)

Array = NDArray[np.float64]

n = round(1500 * float(os.environ.get("SIZE", 1)))
samples, rank, steps = 2 * n, 32, 60
rng = np.random.default_rng(9)


def sparse_factor(rows: int) -> Array:
    """Non-negative rows, each dominated by one component."""
    return 0.02 * rng.random((rows, rank)) + np.eye(rank)[np.arange(rows) % rank]


def product(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("ik,kj->ij", a, b))


w_true, h_true = sparse_factor(samples), sparse_factor(n).T.copy()
x = product(w_true, h_true)
w_start = w_true + 0.2 * rng.random(w_true.shape)
h_start = h_true + 0.2 * rng.random(h_true.shape)

model = NMF(rank, init="custom", solver="mu", max_iter=steps, tol=0)
w = model.fit_transform(x, W=w_start.copy(), H=h_start.copy())
h = model.components_

# X is a product of thin matrices, so the same updates are cheap without BLAS.
w_ref, h_ref = w_start, h_start
for _ in range(steps):
    w_ref *= product(w_true, product(h_true, h_ref.T)) / product(w_ref, product(h_ref, h_ref.T))
    h_ref *= product(product(w_ref.T, w_true), h_true) / product(product(w_ref.T, w_ref), h_ref)
error = np.max([abs(w - w_ref).max() / w_ref.max(), abs(h - h_ref).max() / h_ref.max()])
misfit = model.reconstruction_err_ / np.sqrt((x * x).sum())

ok = error < 1e-11 and misfit < 0.05
print(f"sk_nmf: {'PASS' if ok else 'FAIL'} n={n} misfit={misfit:.4f} error={error:.1e}")
sys.exit(0 if ok else 1)
