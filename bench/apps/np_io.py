#!/usr/bin/python3
"""Products mixed with what else a program does to its arrays.

Between products the operands are edited in place, resized, saved, loaded, read
into by the kernel, memory-mapped, and used and changed by forked processes.
Check: every product is compared, without BLAS, with its operands as they are then.
"""

import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable

try:
    import numpy as np
    from numpy.typing import NDArray
except ModuleNotFoundError:
    print("np_io: SKIP needs the Debian package python3-numpy")
    sys.exit(77)

Array = NDArray[np.float64]

n = round(700 * float(os.environ.get("SIZE", 1)))
rng = np.random.default_rng(6)
probe = rng.uniform(1, 2, n)
forking = multiprocessing.get_context("fork")
checks: dict[str, bool] = {}


def is_product(c: Array, a: Array, b: Array) -> bool:
    expected = np.einsum("ij,j->i", a, np.einsum("ij,j->i", b, probe))
    return bool(abs(np.einsum("ij,j->i", c, probe) - expected).max() < 1e-12 * abs(expected).max())


def multiply(name: str, a: Array, b: Array, out: Array | None = None) -> Array:
    c: Array = np.matmul(a, b, out=out)
    checks[name] = is_product(c, a, b)
    return c


def in_child(name: str, function: Callable[[], bool]) -> None:
    """Run function in a forked process, which must end in time and return True."""
    child = forking.Process(target=lambda: sys.exit(0 if function() else 1), daemon=True)
    child.start()
    child.join(300)
    checks[name] = child.exitcode == 0


def edits(a: Array, b: Array) -> None:
    c = multiply("first", a, b)
    a[n // 2, n // 3] += 1
    multiply("one element", a, b)
    a[0, 0] += 1
    multiply("first element", a, b)
    b[-1, -1] += 1
    multiply("last element", a, b)
    b[:, n // 2] *= -1
    multiply("one column", a, b, out=c)
    c[n // 4] = 0
    multiply("edited result", c, b)
    c.resize((n + 50, n), refcheck=False)
    c[n:] = 1
    multiply("resized", c, b)
    for k in range(3):
        multiply(f"fresh array {k}", rng.standard_normal((n, n)), b)


def files(a: Array, b: Array, folder: str) -> None:
    saved, raw = os.path.join(folder, "c.npy"), os.path.join(folder, "raw")
    np.save(saved, a @ b)
    checks["save"] = is_product(np.load(saved), a, b)
    multiply("load", np.load(saved), b)
    multiply("read-only map", np.load(saved, mmap_mode="r"), b)

    other = rng.standard_normal((n, n))
    other.tofile(raw)
    with open(raw, "rb", buffering=0) as stream:
        checks["read into operand"] = stream.readinto(a.data) == a.nbytes and np.array_equal(
            a, other
        )
    multiply("after read", a, b)

    mapped = np.memmap(raw, dtype=float, mode="r+", shape=(n, n))
    multiply("map", mapped, b)
    with open(raw, "r+b", buffering=0) as stream:
        stream.seek(mapped.nbytes // 16 * 8)
        stream.write(np.full(8, 5.0).data)
    multiply("map after write to file", mapped, b)
    np.matmul(a, b, out=mapped)
    checks["result in map"] = is_product(np.fromfile(raw).reshape(n, n), a, b)


def forks(a: Array, b: Array) -> None:
    c = a @ b
    in_child("child reads result", lambda: is_product(c, a, b))

    def edit_and_multiply(x: Array) -> bool:
        x[n // 2] += 1
        return is_product(x @ b, x, b)

    in_child("child edits its copy", lambda: edit_and_multiply(a))
    multiply("parent after fork", a, b)
    a[n // 3] -= 1
    multiply("parent edits after fork", a, b)

    shared = np.frombuffer(forking.RawArray("d", n * n)).reshape(n, n)
    shared[:] = a
    multiply("shared", shared, b)
    in_child("child edits shared", lambda: edit_and_multiply(shared))
    multiply("shared after child", shared, b)

    with forking.Pool(2) as pool:
        parts = pool.starmap_async(np.matmul, [(rows, b) for rows in np.array_split(a, 2)])
        checks["pool"] = is_product(np.vstack(parts.get(300)), a, b)


left, right = rng.standard_normal((n, n)), rng.standard_normal((n, n))
edits(left, right)
with tempfile.TemporaryDirectory() as scratch:
    files(left, right, scratch)
forks(left, right)

wrong = [name for name, right_answer in checks.items() if not right_answer]
print(f"np_io: {'FAIL' if wrong else 'PASS'} n={n} checks={len(checks)} wrong={wrong}")
sys.exit(1 if wrong else 0)
