"""Prints nnprobe beside its peers, as ratios from one run. Run it on an idle machine."""

import argparse
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import workloads
from measure import Command, side_by_side

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"


@dataclass
class Bench:
    folder: Path
    repeats: int
    threads: str

    def versus(self, title: str, arguments: Command, peer: str, script: Command) -> None:
        commands = [[BUILD / "nnprobe", *arguments], [sys.executable, *script]]
        ours, theirs = side_by_side(commands, self.repeats)
        print(f"{title}\n  nnprobe: {ours}\n  {peer}: {theirs}")
        print(
            f"  {theirs.seconds / ours.seconds:.1f} times as fast, "
            f"in 1/{theirs.megabytes / ours.megabytes:.0f} of the memory\n",
            flush=True,
        )

    def compare_arguments(self, sample_count: int) -> Command:
        inputs = workloads.samples(self.folder, sample_count)
        models = workloads.resnet18(self.folder)
        return ["compare", *models, "-i", inputs, "--threads", self.threads]

    def compare(self) -> None:
        files = [*workloads.resnet18(self.folder), workloads.samples(self.folder, 32)]
        self.versus(
            "compare: ResNet-18 at 224x224, float against Q/DQ, 32 samples",
            self.compare_arguments(32),
            "onnxruntime's qdq_loss_debug",
            [HERE / "peer_qdq_loss_debug.py", *files, self.threads],
        )

    def samples(self) -> None:
        commands = [[BUILD / "nnprobe", *self.compare_arguments(count)] for count in (32, 320)]
        few, many = side_by_side(commands, 1)
        print(f"compare: the same with more samples\n  32: {few}\n  320: {many}")
        print(
            f"  {many.seconds / few.seconds:.1f} times the time, "
            f"{many.megabytes / few.megabytes:.2f} times the memory\n",
            flush=True,
        )

    def info(self) -> None:
        for title, layers, width in (("1 GiB of weights", 64, 2048), ("100,000 nodes", 50_000, 4)):
            model = workloads.dense_chain(self.folder, layers, width)
            self.versus(
                f"info: ONNX, {title}",
                ["info", model],
                "onnx.load and shape inference",
                [HERE / "peer_onnx_load.py", model],
            )


BENCHMARKS: dict[str, Callable[[Bench], None]] = {
    "compare": Bench.compare,
    "samples": Bench.samples,
    "info": Bench.info,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=BENCHMARKS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", default=str(len(os.sched_getaffinity(0))))
    parser.add_argument("--folder", type=Path, default=BUILD / "bench", help="for the workloads")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print(f"{options.threads} threads, median of {options.repeats}\n")
    for name in options.only or BENCHMARKS:
        BENCHMARKS[name](Bench(options.folder, options.repeats, options.threads))


if __name__ == "__main__":
    main()
