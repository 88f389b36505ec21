"""Resources hold steady. SOAK_CALLS=1000000 makes it the long run, which takes minutes."""

import json
import os

from tests.src.harness import ALWAYS, PRELOAD, Case

CALLS = int(os.environ.get("SOAK_CALLS", "16000"))


class Soak(Case):
    def test_memory_mappings_and_descriptors_hold_steady(self) -> None:
        program = self.build("soak.c", "-O1", "-lblas", "-llapack")
        settings = {"SEMBLAS_GPUS": "2", "SEMBLAS_MEMORY": "4M", "SEMBLAS_TRACKING": "protect"}
        run = self.launch(PRELOAD | ALWAYS | settings, program, CALLS, seconds=600 + CALLS // 100)
        print(f"KiB, mappings and descriptors after each quarter of {CALLS} calls:\n{run.output}")
        _, half, _, end = ([int(word) for word in line.split()] for line in run.output.splitlines())
        self.assertLess(end[0] - half[0], 8 * 1024)
        self.assertLess(end[1] - half[1], 16)
        self.assertEqual(end[2], half[2])
        report = json.loads((self.folder / "report.json").read_text())
        self.assertGreater(report["totals"]["offloaded_calls"], 0.8 * CALLS)
        self.assertLessEqual(max(gpu["peak_bytes"] for gpu in report["devices"]), 4 << 20)
