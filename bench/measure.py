"""Times whole commands, and takes their peak memory."""

import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]
# A peer's NumPy would otherwise start a thread per processor.
ENVIRONMENT = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        shown = f"{self.seconds:.3g} s" if self.seconds >= 1 else f"{self.seconds * 1e3:.3g} ms"
        return f"{shown}, {self.megabytes:,.0f} MB"


def execute(command: Command, allowed: Sequence[int] = (0,)) -> tuple[Cost, str]:
    # Through GNU time, because a direct child's peak would include this process's own memory.
    start = time.perf_counter()
    result = subprocess.run(
        ["/usr/bin/time", "--format=%M", *command],
        capture_output=True,
        text=True,
        env=ENVIRONMENT,
        check=False,
    )
    seconds = time.perf_counter() - start
    if result.returncode not in allowed:
        raise RuntimeError(f"{command} failed:\n{result.stdout[-2000:]}{result.stderr}")
    return Cost(seconds, int(result.stderr.splitlines()[-1]) * 1024 / 1e6), result.stdout


def run_once(command: Command) -> Cost:
    return execute(command)[0]


def self_timed(command: Command) -> Cost:
    """For a command that prints the seconds that count."""
    cost, output = execute(command)
    return Cost(float(output), cost.megabytes)


def per_sample(command: Command, count: int) -> Cost:
    """What one more sample costs a command of nnprobe that has `count` of them."""
    first, every = (run_once([*command, "--samples", str(n)]) for n in (1, count))
    return Cost((every.seconds - first.seconds) / (count - 1), every.megabytes)


def serial_part(command: Command) -> Cost:
    """The time that `compare` spends outside the work that its threads share."""
    start = time.perf_counter()
    log = subprocess.run(
        command,
        capture_output=True,
        text=True,
        env=ENVIRONMENT | {"NNPROBE_LOG": "debug"},
        check=True,
    ).stderr
    seconds = time.perf_counter() - start
    [shared] = re.findall(r"have shared work for ([\d.]+) s", log)
    return Cost(seconds - float(shared), 0)


def private_memory(command: Command) -> Cost:
    """With the peak of the memory that no file backs, which is looked at every 2 ms."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("RssAnon:"):
                    peak = max(peak, int(line.split()[1]))
            time.sleep(0.002)
    if process.returncode != 0:
        raise RuntimeError(f"{command} failed")
    return Cost(time.perf_counter() - start, peak * 1024 / 1e6)


def side_by_side(trials: Sequence[Callable[[], Cost]], repeats: int) -> list[Cost]:
    """Median costs. The trials take turns, so that a slow spell of the machine hits them all."""
    rounds = [[trial() for trial in trials] for _ in range(repeats)]
    return [
        Cost(
            statistics.median(cost.seconds for cost in costs),
            statistics.median(cost.megabytes for cost in costs),
        )
        for costs in zip(*rounds, strict=True)
    ]
