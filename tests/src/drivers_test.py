"""LAPACK's drivers keep their contract under every name, LAPACKE's included."""

from tests.src.harness import ALWAYS, NO_REPORT, PRELOAD, PYTHON, Case

DRIVERS = PYTHON, "-B", "-m", "tests.src.programs.drivers"
STEMS = """getrf getrs gesv getri potrf potrs posv potri trtrs trtri geqrf ormqr orgqr gels
    syev syevr syevx sygv sygvd sygvx gesvd gesdd"""


class Drivers(Case):
    def test_eigenvalue_drivers_leave_what_the_hosts_do(self) -> None:
        run = self.launch(PRELOAD | ALWAYS, *DRIVERS, "contract")
        for name, forms in ("ssygv", 4), ("chegvd", 4), ("dsyevr", 12), ("zhegvx", 12):
            self.assertEqual(run.counts(name)["offloaded"], forms)
        self.assertEqual(run.counts("dsygvd")["unsupported"], 1)

    def test_each_spelling_gets_integers_of_its_width(self) -> None:
        for bits, host in (32, {}), (64, {"SEMBLAS_HOST_BLAS": "libopenblas64.so.0"}):
            # NumPy's own 32-bit calls are told that they cannot have that host.
            command = *DRIVERS, "spellings", bits
            run = self.launch(PRELOAD | ALWAYS | host, *command, errors=len(host))
            self.assertEqual(run.counts("zhegvx")["offloaded"], 4)

    def test_lapacke_is_reached_in_either_layout(self) -> None:
        mkl = self.build("like_mkl.c", "-Wl,--no-as-needed", "-lopenblas", name="libmkl.so")
        for library in "liblapacke.so.3", mkl:
            run = self.launch(PRELOAD | ALWAYS, *DRIVERS, "lapacke", library)
            for stem in STEMS.split():
                self.assertEqual(run.counts("d" + stem)["offloaded"], 2, stem)
            self.assertEqual(run.counts("dsyevd")["offloaded"], 3)
            self.launch(PRELOAD | NO_REPORT, *DRIVERS, "lapacke", library)
