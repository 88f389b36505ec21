"""What a user sets in the environment, and what the report then says of an ordinary program."""

import json

from tests.src.harness import ALWAYS, AUTO, PRELOAD, Case, Run

EAGER = PRELOAD | {"SEMBLAS_WRITEBACK": "eager"}


class Workloads(Case):
    def setUp(self) -> None:
        super().setUp()
        self.program = self.build("workloads.c", "-O2", "-fopenmp", "-lblas")

    def work(self, way: dict[str, str], command: str, errors: int = 0, **settings: object) -> Run:
        named = {f"SEMBLAS_{name.upper()}": str(value) for name, value in settings.items()}
        return self.launch(EAGER | way | named, self.program, *command.split(), errors=errors)

    def require_protection(self) -> None:
        self.work(ALWAYS, "square 8", tracking="protect")
        if json.loads((self.folder / "report.json").read_text())["tracking"] != "protect":
            self.skipTest("no page protection")

    def test_inputs_are_sent_once_and_one_change_resends_little(self) -> None:
        for tracking in "protect", "hash":
            counted = self.work(ALWAYS, "square 300 10", tracking=tracking).routines["dgemm"]
            self.assertEqual(counted["bytes_to_device"], 2 * 8 * 300**2)
            run = self.work(ALWAYS, "thin_changed_last 2048 2", tracking=tracking)
            resent = run.routines["dgemm"]["bytes_to_device"] - 8 * 2048 * (2048 + 8)
            self.assertTrue(0 < resent <= 2048**2, resent)

    def test_blocks_of_resident_matrices_are_not_sent(self) -> None:
        self.require_protection()
        counted = self.work(ALWAYS, "blocks 300", tracking="protect").routines["dgemm"]
        self.assertEqual(counted["bytes_to_device"], 8 * 300**2)

    def test_only_an_unchanged_matrix_earns_its_place_for_gemv(self) -> None:
        self.require_protection()
        counted = self.work(AUTO, "vector 3072 20").routines["dgemv"]
        self.assertGreaterEqual(counted["offloaded_calls"], 10)
        self.assertLess(counted["bytes_to_device"], 1.02 * 8 * 3072**2)
        for command in "vector 3072 1", "vector_changed_always 3072 20":
            self.assertNotIn("offloaded", self.work(AUTO, command).counts("dgemv"))

    def test_openmp_row_slices_share_their_inputs(self) -> None:
        for tracking in "protect", "hash":
            run = self.work(ALWAYS, "row_slices 400 4", tracking=tracking, gpus=2)
            self.assertEqual(run.counts("dgemm"), {"offloaded": 16})
            self.assertLess(run.routines["dgemm"]["bytes_to_device"], 2 * 2 * 8 * 400**2)

    def test_reproducible_results_do_not_depend_on_the_order_of_work(self) -> None:
        runs = [
            self.work(AUTO, "rounded 1100 2", reproducible=1, gpus=3, simulate_seed=seed)
            for seed in (0, 1)
        ]
        self.assertEqual(runs[0].counts("dgemm"), {"offloaded": 2})
        self.assertEqual(runs[0].output, runs[1].output)

    def test_trace_verify_and_skip(self) -> None:
        trace = self.folder / "trace.json"
        self.work(ALWAYS, "square 100 2", trace=trace, verify=1, gpus=2)
        names = {event["name"] for event in json.loads(trace.read_text())["traceEvents"]}
        self.assertLessEqual({"upload", "copy", "gemm", "download"}, names)
        self.assertEqual(self.work(ALWAYS, "vector 99", verify=1).counts("dgemv"), {"offloaded": 1})
        run = self.work(ALWAYS, "square 9", skip="DGEMM")
        self.assertEqual(run.counts("dgemm"), {"skipped": 1})

    def test_a_fault_costs_one_warning(self) -> None:
        for command, routine in ("square 100 3", "dgemm"), ("vector 100 3", "dgemv"):
            for fault in "copy@3", "kernel@6", "lost@9":
                run = self.work(ALWAYS, command, errors=1, tile=32, simulate_fault=fault)
                self.assertIn("device_error", run.counts(routine))

    def test_unequal_gpus_and_little_memory(self) -> None:
        profile = self.folder / "node.json"
        profile.write_text('{"gpus": ["a100", "h100"]}')
        slow, fast = self.work(ALWAYS, "square 400", simulate=profile).devices
        self.assertTrue(0 < 2 * slow["flops"] < fast["flops"])
        run = self.work(ALWAYS, "square 400", memory="1M")
        self.assertEqual(run.counts("dgemm"), {"offloaded": 1})
        self.assertLessEqual(run.devices[0]["peak_bytes"], 2**20)

    def test_a_constructor_may_fork_while_the_gpus_start(self) -> None:
        module = self.build("forking_module.c", "-lblas", name="module.so")
        loader = self.build("loader.c", name="loader")
        self.launch(PRELOAD | {"SEMBLAS_SIMULATE": "h100"}, loader, "keep", module)

    def test_the_process_ends_with_its_own_last_thread(self) -> None:
        program = self.build("last_thread.c", "-lblas", "-pthread")
        for arguments, calls in ([], 1), (["first"], 2):
            run = self.launch(PRELOAD | ALWAYS, program, *arguments, seconds=60)
            self.assertEqual((run.output, run.counts("dgemm")), ("done\n", {"offloaded": calls}))
