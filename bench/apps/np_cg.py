#!/usr/bin/python3
"""Dense conjugate gradients: hundreds of gemv calls on one fixed matrix.

Check: the right-hand side is made from a known solution without BLAS.
"""

import os
import sys

try:
    import numpy as np
except ModuleNotFoundError:
    print("np_cg: SKIP needs the Debian package python3-numpy")
    sys.exit(77)

n = round(3000 * float(os.environ.get("SIZE", 1)))
rng = np.random.default_rng(4)
index = np.arange(n)
a = 1 / (1 + abs(index[:, None] - index) / 12)  # a positive definite covariance
solution = rng.standard_normal(n)
b = np.einsum("ij,j->i", a, solution)

x = np.zeros(n)
residual = b.copy()
direction = b.copy()
norm2 = residual @ residual
target = 1e-28 * norm2
steps = 0
while norm2 > target and steps < 2000:
    image = a @ direction
    length = norm2 / (direction @ image)
    x += length * direction
    residual -= length * image
    previous, norm2 = norm2, residual @ residual
    direction = residual + (norm2 / previous) * direction
    steps += 1

error = abs(x - solution).max() / abs(solution).max()

ok = error < 1e-10 and norm2 <= target
print(f"np_cg: {'PASS' if ok else 'FAIL'} n={n} steps={steps} error={error:.1e}")
sys.exit(0 if ok else 1)
