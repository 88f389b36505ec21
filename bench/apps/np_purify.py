#!/usr/bin/python3
"""McWeeny purification of a density matrix: P <- 3 P^2 - 2 P^3.

Check: the Hamiltonian is built from known eigenpairs, so the projector on its
occupied states and the band energy are known.
"""

import os
import sys

try:
    import numpy as np
except ModuleNotFoundError:
    print("np_purify: SKIP needs the Debian package python3-numpy")
    sys.exit(77)

n = round(1000 * float(os.environ.get("SIZE", 1)))
rng = np.random.default_rng(2)
index = np.arange(1, n + 1)
states = np.sqrt(2 / (n + 1)) * np.sin(np.pi * (np.outer(index, index) % (2 * n + 2)) / (n + 1))
levels = rng.uniform(0.05, 1, n) * rng.choice([-1, 1], n)
occupied = levels < 0
hamiltonian = (states * levels) @ states.T

density = 0.5 * (np.eye(n) - hamiltonian)
steps = 0
while steps < 40:
    steps += 1
    square = density @ density
    if abs(square - density).max() < 1e-13:
        break
    density = 3 * square - 2 * (square @ density)

probe = rng.standard_normal(n)
expected = np.einsum("ij,j->i", states, occupied * np.einsum("ji,j->i", states, probe))
error = np.max(
    [
        abs(np.einsum("ij,j->i", density, probe) - expected).max(),
        abs((density * hamiltonian).sum() / levels[occupied].sum() - 1),
    ]
)

ok = error < 1e-11 and steps < 40
print(f"np_purify: {'PASS' if ok else 'FAIL'} n={n} steps={steps} error={error:.1e}")
sys.exit(0 if ok else 1)
