"""What the checks of clusters share: their programs, and the reports of many processes."""

import json
import pathlib
from typing import Any

from tests.command import harness

HERE = pathlib.Path(__file__).parent
ROOT = HERE.parents[1]
Report = dict[str, Any]


def gpus_of(report: Report) -> list[int]:
    """Those that did some work."""
    return [device["id"] for device in report["devices"] if device["flops"] > 0]


class Case(harness.Case):
    def program(self, name: str, *options: str) -> pathlib.Path:
        return self.build(str(HERE / "programs" / f"{name}.c"), *options, name=name)

    def take_reports(self) -> list[Report]:
        """Reads and removes run*.json, in the order of their numbers."""
        paths = sorted(self.folder.glob("run*.json"), key=lambda path: (len(path.name), path.name))
        reports = [json.loads(path.read_text()) for path in paths]
        for path in paths:
            path.unlink()
        return reports
