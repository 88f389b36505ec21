"""Resources hold steady. SOAK_CALLS=1000000 makes it the long run, which takes minutes."""

import json
import os

from tests.src.harness import ALWAYS, LIB, Case

CALLS = int(os.environ.get("SOAK_CALLS", "10000"))
GPU_KIB = 4096
SETTINGS = {
    "LD_PRELOAD": f"{LIB / 'libsemblas.so'}:{LIB / 'libsemblas-lazy.so'}",
    "SEMBLAS_GPUS": "2",
    "SEMBLAS_MEMORY": f"{GPU_KIB}K",
    "SEMBLAS_THREADS": "2",
    "SEMBLAS_TRACKING": "protect",
    "SEMBLAS_WRITEBACK": "lazy",
}
# How far the second half's highest reading may pass the first's, however many calls there are.
# Sizes are in KiB. A simulated GPU's memory is among the addresses, and is resident once used.
MOST_GROWTH = {
    "resident": 2 * GPU_KIB,
    "allocated": 1024,
    "addresses": 2 * GPU_KIB,
    "mappings": 16,
    "descriptors": 0,
}


class Soak(Case):
    def test_memory_mappings_and_descriptors_hold_steady(self) -> None:
        program = self.build("soak.c", "-O1", "-pthread", "-lblas", "-llapack")
        run = self.launch(ALWAYS | SETTINGS, program, CALLS, seconds=600 + CALLS // 100)
        print(f"After each tenth of {CALLS} calls:\n{run.output}")
        readings = [json.loads(line) for line in run.output.splitlines()]
        self.assertEqual(len(readings), 10)
        for name, most in MOST_GROWTH.items():
            values = [reading[name] for reading in readings]
            self.assertLessEqual(max(values[5:]) - max(values[:5]), most, name)
        report = json.loads((self.folder / "report.json").read_text())
        self.assertEqual(report["totals"]["offloaded_calls"], CALLS)
        self.assertEqual(report["writeback"], "lazy")
        self.assertLessEqual(max(gpu["peak_bytes"] for gpu in report["devices"]), GPU_KIB << 10)
