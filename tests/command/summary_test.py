"""What the library counts for the summary at exit, seen from real programs."""

import json
from typing import Any

from tests.command.harness import Case
from tests.src.harness import ALWAYS, NETLIB, PRELOAD, PYTHON, STAND_INS

START = "import numpy as np; a, b, c, d = np.random.default_rng(1).random((4, 256, 256))\n"
MATRIX_BYTES = 256 * 256 * 8


class Summary(Case):
    def report(self, script: str, settings: dict[str, str]) -> Any:
        self.launch(settings, PYTHON, "-c", START + script)
        return json.loads((self.folder / "report.json").read_text())

    def test_times_and_shapes_are_known_without_offloading(self) -> None:
        script = "a @ b; a[:200] @ b; a[:4] @ b[:, :8]; np.linalg.eigvals(a[:150, :150])"
        report = self.report(script, PRELOAD | {"SEMBLAS_OFFLOAD": "never"})
        totals, dgeev = report["totals"], report["routines"]["dgeev"]
        shapes = [(s["least"], s["most"]) for s in report["routines"]["dgemm"]["shapes"]]
        self.assertIn(([256, 256, 256], [256, 256, 256]), shapes)
        self.assertEqual((dgeev["on_host"]["forwarded"], dgeev["shapes"][0]["most"]), (2, [150]))
        # The calls inside dgeev are counted too, and no moment twice.
        self.assertIn("dgemv", report["routines"])
        self.assertGreater(dgeev["host_seconds"], 0)
        self.assertAlmostEqual(totals["elapsed_seconds"], totals["library_seconds"], places=9)
        self.assertLess(totals["library_seconds"], totals["wall_seconds"])
        self.assertGreater(report["job"]["best_speedup"], 1)

    def test_forwarded_routines_keep_their_results_and_their_xerbla(self) -> None:
        script = """
import scipy.linalg as sl
x = np.linalg.lstsq(a[:90, :40], a[:90, :40] @ b[0, :40], rcond=None)[0]
assert np.allclose(x, b[0, :40])
assert np.allclose(sl.eigvals(a[:50, :50] + 0j).sum(), a[:50, :50].trace())
q, r, p = sl.qr(a[:30, :20], pivoting=True)
assert np.allclose(q @ r, a[:30, p])
assert sl.lapack.dgecon(np.eye(9), 1.0) == (1.0, 0)
"""
        for way in PRELOAD, PRELOAD | NETLIB, STAND_INS:
            routines = self.report(script, way)["routines"]
            self.assertLessEqual({"dgelsd", "zgeev", "dgeqp3", "dgecon"}, set(routines))
            self.assertEqual(routines["dgelsd"]["shapes"][0]["most"], [90, 40])
        program = self.build("throwing_xerbla.cc", "-llapack")
        self.assertEqual(self.launch(PRELOAD, program).output, "caught 3\ncaught 3\n")

    def test_matrices_sent_again_are_named_with_the_cause(self) -> None:
        multiply = "np.matmul(a, b, out=c)\n"
        for cause, script, settings in [
            ("changed", multiply + "b += 1\n" + multiply, {}),
            ("evicted", 3 * (multiply + "np.matmul(d, d.T)\n"), {"MEMORY": "1700K"}),
            ("no_peer_access", multiply, {"SIMULATE": "rtx4090", "GPUS": "2"}),
        ]:
            chosen = {f"SEMBLAS_{name}": value for name, value in settings.items()}
            report = self.report(script, PRELOAD | ALWAYS | chosen | {"SEMBLAS_WRITEBACK": "eager"})
            dgemm = report["routines"]["dgemm"]
            again = {why: sum(m["bytes"] for m in of) for why, of in dgemm["sent_again"].items()}
            self.assertEqual(again, {cause: dgemm["bytes_to_device"] - 2 * MATRIX_BYTES})
            self.assertEqual(dgemm["sent_again"][cause][0]["most"], [256, 256])

    def test_skipping_what_is_no_routine_gives_one_warning(self) -> None:
        command = [PYTHON, "-c", START + "a @ b; a @ a.T"]
        run = self.launch(PRELOAD | {"SEMBLAS_SKIP": "dgemx,dherk,gemm"}, *command, errors=1)
        self.assertIn("SEMBLAS_SKIP: dgemx, dherk is ignored", run.errors[0])
        self.assertEqual(run.counts("dgemm"), {"skipped": 1})
        self.launch(PRELOAD | {"SEMBLAS_SKIP": "herk, ger, CBLAS_DGEMM"}, *command)

    def test_without_a_usable_gpu_the_answer_is_right_and_the_report_says_why(self) -> None:
        script = "assert np.allclose(a @ b, np.einsum('ij,jk', a, b))"
        report = self.report(script, PRELOAD | ALWAYS | {"CUDA_VISIBLE_DEVICES": ""})
        self.assertEqual(report["no_gpu"], "no NVIDIA GPU is visible")
        self.assertEqual(report["routines"]["dgemm"]["on_host"]["no_gpu"], 1)
