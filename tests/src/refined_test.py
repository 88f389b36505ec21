"""The mixed-precision drivers and SEMBLAS_SOLVE, as programs meet them."""

from tests.src.harness import ALWAYS, NO_REPORT, PRELOAD, PROGRAMS, PYTHON, SYSTEM, Case, Run


class Refined(Case):
    def run_part(self, part: str, settings: dict[str, str], errors: int = 0) -> Run:
        command = PYTHON, PROGRAMS / "refined.py", *part.split()
        return self.launch(PRELOAD | settings, *command, errors=errors)

    def test_drivers_keep_lapacks_contract(self) -> None:
        symbols = "dsgesv_ DSPOSV zcgesv zcposv_"
        self.run_part(symbols, NO_REPORT)
        wide = {"SEMBLAS_HOST_BLAS": str(SYSTEM / "libopenblas64.so.0")}
        # The warning is that SciPy's own 32-bit calls cannot use that library.
        self.run_part("zcgesv_64_ scipy_dsposv_64_", ALWAYS | wide, errors=1)
        run = self.run_part(symbols, ALWAYS)
        # Two fall back, and are counted once all the same.
        self.assertEqual(run.counts("zcposv"), {"offloaded": 3, "unsupported": 1})
        self.assertNotIn("zposv", run.routines)

    def test_lapacke_reaches_the_drivers_in_either_layout(self) -> None:
        mkl = self.build("like_mkl.c", "-Wl,--no-as-needed", "-lopenblas", name="libmkl.so")
        for library in "liblapacke.so.3", mkl:
            run = self.run_part(f"lapacke {library}", ALWAYS)
            for name in "dsgesv", "dsposv", "zcgesv", "zcposv":
                self.assertEqual(run.counts(name), {"offloaded": 2})

    def test_mixed_leaves_single_factors_and_a_double_answer(self) -> None:
        self.run_part("mixed", {"SEMBLAS_SOLVE": "mixed"} | NO_REPORT)
        run = self.run_part("mixed", {"SEMBLAS_SOLVE": "mixed"} | ALWAYS)
        self.assertGreater(run.routines["dgesv"]["low_precision_flops"], 0)
        self.assertEqual(run.counts("dgesv"), {"offloaded": 1, "unsupported": 1})

    def test_accurate_is_right_to_the_last_bit_at_any_size(self) -> None:
        self.run_part("accurate", {"SEMBLAS_SOLVE": "accurate"} | NO_REPORT)
        run = self.run_part("accurate", {"SEMBLAS_SOLVE": "accurate"} | ALWAYS)
        self.assertEqual(run.counts("dposv"), {"offloaded": 1})
