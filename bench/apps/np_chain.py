#!/usr/bin/python3
"""Products along a chain of matrices: each result is an operand of the next.

Check: a probe vector sent through the same chain without BLAS.
"""

import os
import sys

try:
    import numpy as np
except ModuleNotFoundError:
    print("np_chain: SKIP needs the Debian package python3-numpy")
    sys.exit(77)

n = round(1000 * float(os.environ.get("SIZE", 1)))
rng = np.random.default_rng(1)
factors = [rng.standard_normal((n, n)) / np.sqrt(n) for _ in range(8)]
chain = factors + [f.T for f in factors] + factors[::-1]

product = chain[0]
for factor in chain[1:]:
    product = product @ factor

probe = rng.standard_normal(n)
expected = probe
for factor in reversed(chain):
    expected = np.einsum("ij,j->i", factor, expected)
error = abs(np.einsum("ij,j->i", product, probe) - expected).max() / abs(expected).max()

ok = error < 1e-12
print(f"np_chain: {'PASS' if ok else 'FAIL'} n={n} products={len(chain) - 1} error={error:.1e}")
sys.exit(0 if ok else 1)
