"""Times whole commands, and takes their peak memory."""

import statistics
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.megabytes:,.0f} MB"


def run_once(command: Command) -> Cost:
    # Through GNU time, because a direct child's peak would include this process's own memory.
    start = time.perf_counter()
    result = subprocess.run(
        ["/usr/bin/time", "--format=%M", *command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )
    seconds = time.perf_counter() - start
    if result.returncode != 0:
        raise RuntimeError(f"{command} failed:\n{result.stderr}")
    return Cost(seconds, int(result.stderr.splitlines()[-1]) * 1024 / 1e6)


def side_by_side(commands: Sequence[Command], repeats: int) -> list[Cost]:
    """Median costs. The commands take turns, so that a slow spell of the machine hits them all."""
    rounds = [[run_once(command) for command in commands] for _ in range(repeats)]
    return [
        Cost(
            statistics.median(cost.seconds for cost in costs),
            statistics.median(cost.megabytes for cost in costs),
        )
        for costs in zip(*rounds, strict=True)
    ]
