#!/usr/bin/python3
"""Runs the real programs of apps/ under semblas, and prints a table for each part that is named.

usage: workloads.py BUILD_OR_PREFIX [traffic] [four] [auto] [idle]      all four by default

  traffic  Every call offloaded to one GPU: bytes against copy-per-call, and the ceiling on uploads.
  four     The same on four GPUs, where only the answer is judged.
  auto     The whole job under the default settings against the CPU alone, at SIZE (default 3).
  idle     With no GPU: the least time with the preload over the least without, of ROUNDS (5).

ONLY picks workloads by a regular expression. The GPUs are a simulated h100's, or what
SEMBLAS_SIMULATE says, or with SEMBLAS_TEST_GPU=1 the real ones. It exits 1 if an answer is wrong, a
workload is skipped or a ceiling is passed.
"""

import json
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

APPS = pathlib.Path(__file__).with_name("apps")
CEILINGS = json.loads((APPS / "ceilings.json").read_text())
IS_SIMULATED = os.environ.get("SEMBLAS_TEST_GPU") != "1"
MACHINE = [f"--simulate={os.environ.get('SEMBLAS_SIMULATE', 'h100')}"] if IS_SIMULATED else []
LABEL = "modelled" if IS_SIMULATED else "measured"


class Workload:
    def __init__(self, name: str, command: pathlib.Path) -> None:
        self.name = name
        self.command = str(command)

    def seconds(self, *prefix: str, size: str = "1") -> float:
        """Runs it once, and raises if it does not pass."""
        settings = os.environ | {"ONLY": f"^{self.name}$", "SIZE": size}
        start = time.monotonic()
        subprocess.run([APPS / "run.sh", *prefix], env=settings, stdout=sys.stderr, check=True)
        return time.monotonic() - start

    def report(self, *options: str, size: str = "1") -> Any:
        """That of all its processes together."""
        with tempfile.TemporaryDirectory() as folder:
            words = [*MACHINE, *options, f"--report={folder}/%p.json", "--"]
            self.seconds(self.command, "run", *words, size=size)
            merge = [self.command, "report", "--json", *map(str, pathlib.Path(folder).iterdir())]
            return json.loads(subprocess.check_output(merge))

    def traffic(self, gpus: int) -> list[str]:
        totals = self.report("--offload=always", f"--gpus={gpus}")["totals"]
        known = CEILINGS[self.name]
        sent, returned = totals["bytes_to_device"], totals["bytes_to_host"]
        ceiling = 1.15 * known["input_bytes"] - known["reusable_input_bytes"]
        per_call = known["input_bytes"] + known["output_bytes"]
        cells = [f"{size / 1e6:,.0f}" for size in (sent, returned, per_call)]
        cells.append(f"{(sent + returned) / per_call:.0%}")
        verdict = f"{ceiling / 1e6:,.0f}" + (" MISSED" if sent > ceiling else "")
        return [*cells, verdict] if gpus == 1 else cells

    def auto(self) -> list[str]:
        size = os.environ.get("SIZE", "3")
        if IS_SIMULATED:
            # The simulated CUDA starts in no real time, so the job is charged for all of that.
            job = self.report("--gpus=1", size=size)["job"]
            alone, ours = job["host_alone_seconds"], job["seconds"]
        else:
            alone, ours = self.seconds(size=size), self.seconds(self.command, "run", size=size)
        return [size, f"{alone:.2f}", f"{ours:.2f}", f"{alone / ours:.2f}"]

    def idle(self) -> list[str]:
        hidden = ["env", "-u", "SEMBLAS_SIMULATE", "CUDA_VISIBLE_DEVICES="]
        pairs = [
            (self.seconds(*hidden), self.seconds(*hidden, self.command, "run"))
            for _ in range(int(os.environ.get("ROUNDS", "5")))
        ]
        without, preloaded = (min(times) for times in zip(*pairs, strict=True))
        return [f"{without:.2f}", f"{preloaded:.2f}", f"{preloaded / without:.3f}"]


BYTES = "sent, MB | returned, MB | copy-per-call, MB | share of that"
PARTS: dict[str, tuple[str, Callable[[Workload], list[str]]]] = {
    "traffic": (BYTES + " | ceiling on sent, MB", lambda workload: workload.traffic(1)),
    "four": (BYTES, lambda workload: workload.traffic(4)),
    "auto": (f"SIZE | CPU alone, s | semblas, s | speed-up, {LABEL}", Workload.auto),
    "idle": ("without, s | preloaded, s | ratio", Workload.idle),
}


def main() -> int:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(PARTS):
        print(__doc__, file=sys.stderr)
        return 2
    command = pathlib.Path(sys.argv[1], "bin/semblas").resolve()
    status = 0
    for part in sys.argv[2:] or PARTS:
        heading, measure = PARTS[part]
        print(f"\n| {part} | {heading} |\n|---" + "|--:" * (heading.count("|") + 1) + "|")
        for name in filter(re.compile(os.environ.get("ONLY", "")).search, CEILINGS):
            try:
                row = " | ".join(measure(Workload(name, command)))
            except subprocess.CalledProcessError:
                row = "FAILED"
            status |= row.endswith(("FAILED", "MISSED"))
            print(f"| `{name}` | {row} |", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
