"""Measures nnprobe beside its peers. Run it on an idle machine.

It writes the rows into docs/performance.md, unless --only is given without --merge or
--replace.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import table
import web_page
from measure import (
    Command,
    Cost,
    execute,
    per_sample,
    private_memory,
    run_once,
    self_timed,
    serial_part,
    side_by_side,
)
from table import Row
from workloads import Workloads

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
PAGE = ROOT / "docs/performance.md"
REPEATS = 5
RUN_SAMPLES = 32
GIB_LAYERS, GIB_WIDTH = 64, 2048
Rows = Iterator[Row]


def peer(name: str, *arguments: str | Path) -> Command:
    return [sys.executable, HERE / f"peer_{name}.py", *arguments]


def faster(work: str, ours: Cost, name: str, theirs: Cost) -> Row:
    result = f"{theirs.seconds / ours.seconds:,.1f} times as fast"
    return Row(work, str(ours), f"{name}: {theirs}", result)


def within(work: str, ours: Cost, name: str, theirs: Cost) -> Row:
    result = f"{ours.seconds / theirs.seconds:.2f} times its time"
    return Row(work, str(ours), f"{name}: {theirs}", result)


def leaner(ours: Cost, theirs: Cost) -> Row:
    return Row("", "", "", f"{ours.megabytes / theirs.megabytes:.3f} times its memory")


@dataclass
class Bench:
    program: Path
    files: Workloads
    repeats: int
    threads: str
    llama_cpp: Path

    def wholes(self, *commands: Command) -> list[Cost]:
        return side_by_side([partial(run_once, command) for command in commands], self.repeats)

    def comparing(self, reference: Path, candidate: Path, inputs: Path) -> Command:
        threads = ["--threads", self.threads]
        return [self.program, "compare", reference, candidate, "-i", inputs, *threads]

    def running(self, model: Path, inputs: Path) -> Callable[[], Cost]:
        command: Command = [self.program, "run", model, "-i", inputs, "--threads", "1"]
        return partial(per_sample, command, RUN_SAMPLES)

    def compare_resnet(self) -> Rows:
        files = self.files.resnet18(), self.files.resnet18_qdq(), self.files.images(32)
        command = self.comparing(*files)
        ours, recipe, loop = self.wholes(
            command,
            peer("qdq_loss_debug", *files, self.threads),
            peer("onnxruntime", "compare", *files, self.threads),
        )
        work = "`compare`, ResNet-18, float against Q/DQ, 32 samples"
        yield faster(work, ours, "onnxruntime's `qdq_loss_debug`", recipe)
        yield leaner(ours, recipe)
        yield within("", ours, "A NumPy loop over two onnxruntime sessions", loop)

    def compare_mobilenet(self) -> Rows:
        models = self.files.mobilenet_tflite(), self.files.mobilenet_int8()
        count = 128
        images = self.files.images(count, channels_last=True)
        command = self.comparing(*models, images)
        loop = peer("litert", "compare", *models, images, self.threads)
        trials: list[Callable[[], Cost]] = [
            *(partial(run_once, each) for each in (command, loop)),
            *(partial(self_timed, peer("litert", "run", m, images, "1", "AUTO")) for m in models),
        ]
        ours, theirs, real, quantized = side_by_side(trials, self.repeats)
        work = f"`compare`, MobileNetV2 TFLite, float against int8, {count} samples"
        yield faster(work, ours, "A NumPy loop over LiteRT, keeping all tensors", theirs)
        passes = count * 2 * (real.seconds + quantized.seconds) / int(self.threads)
        against = f"The four passes alone, at XNNPACK's speed: {passes:.3g} s"
        yield Row("", "", against, f"They would be {theirs.seconds / passes:.1f} times as fast")

    def sensitivity(self) -> Rows:
        plain = self.comparing(*self.files.minilm(), self.files.english_sentences(16))
        ours, alone = self.wholes([*plain, "--sensitivity"], plain)
        work = "`compare --sensitivity`, MiniLM, float against int8, 16 sentences"
        yield within(work, ours, "`compare` alone", alone)

    def run_float(self) -> Rows:
        images = self.files.images(RUN_SAMPLES)
        for title, model, inputs in (
            ("ResNet-18", self.files.resnet18(), images),
            ("MobileNetV2", self.files.mobilenet_onnx(), images),
            ("BERT-small", self.files.bert_small(), self.files.tokens(RUN_SAMPLES)),
        ):
            trials: list[Callable[[], Cost]] = [
                self.running(model, inputs),
                partial(self_timed, peer("onnxruntime", "run", model, inputs, "1")),
                partial(self_timed, peer("onnxruntime", "infer", model, inputs, "1")),
                partial(self_timed, peer("sgemm")),
            ]
            ours, theirs, deployed, per_gflop = side_by_side(trials, self.repeats)
            work = f"`run`, float {title}, per sample"
            yield within(work, ours, "onnxruntime, giving every tensor", theirs)
            yield within("", ours, "onnxruntime, optimised, giving only the output", deployed)
            macs = json.loads(execute([self.program, "info", model, "--json"])[1])["macs"]
            rate, peak = 2 * macs / 1e9 / ours.seconds, 1 / per_gflop.seconds
            rates = f"{rate:.0f} GFLOP/s", f"OpenBLAS's sgemm: {peak:.0f} GFLOP/s"
            yield Row("", *rates, f"{rate / peak:.0%} of it")

    def run_int8(self) -> Rows:
        files = self.files.mobilenet_int8(), self.files.images(RUN_SAMPLES, channels_last=True)
        peers = [
            partial(self_timed, peer("litert", "run", *files, "1", kernels))
            for kernels in ("BUILTIN_REF", "AUTO")
        ]
        ours, exact, fastest = side_by_side([self.running(*files), *peers], self.repeats)
        work = "`run`, int8 MobileNetV2, per sample"
        yield faster(work, ours, "LiteRT's reference kernels", exact)
        yield within("", ours, "LiteRT with XNNPACK, which is not exact", fastest)

    def info_nodes(self) -> Rows:
        model = self.files.dense_chain(50_000, 4)
        ours, theirs = self.wholes([self.program, "info", model], peer("onnx_load", model))
        yield faster("`info`, 100,000 nodes", ours, "`onnx.load` and shape inference", theirs)

    def info_weights(self) -> Rows:
        model = self.files.dense_chain(GIB_LAYERS, GIB_WIDTH)
        ours, theirs = self.wholes([self.program, "info", model], peer("onnx_load", model))
        yield faster("`info`, 1 GiB of weights", ours, "`onnx.load` and shape inference", theirs)

    def statistics(self) -> Rows:
        model = self.files.dense_chain(GIB_LAYERS, GIB_WIDTH)
        reading = ["dd", f"if={model}", "of=/dev/null", "bs=1M"]
        run_once(reading)  # Into the page cache.
        ours, theirs = self.wholes([self.program, "tensors", model, "--stats"], reading)
        yield within("`tensors --stats`, 1 GiB of weights", ours, "Reading the file", theirs)

    def language_model(self) -> Rows:
        models = self.files.language_model(), self.files.language_model_int4()
        trial = partial(private_memory, self.comparing(*models, self.files.tokens(1)))
        [ours] = side_by_side([trial], self.repeats)
        size = sum(model.stat().st_size for model in models) / 1e6
        work = "`compare`, SmolLM2-135M, float against 4-bit, 128 tokens"
        ratio = ours.megabytes / size
        against, result = f"The two files: {size:,.0f} MB", f"{ratio:.2f} times their size"
        yield Row(work, f"{ours} private", against, result)

    def web(self) -> Rows:
        files = *self.files.minilm(), self.files.sentences(RUN_SAMPLES)
        native: Command = [self.program, "compare", *files[:2], "-i", files[2], "--threads", "1"]
        trials: list[Callable[[], Cost]] = [
            partial(web_page.time_to_verdict, files),
            partial(run_once, [*native, "--html", self.files.folder / "minilm.html"]),
        ]
        page, command = side_by_side(trials, self.repeats)
        work = f"The web page, MiniLM, float against int8, {RUN_SAMPLES} samples of 128 tokens"
        row = within(work, page, "The command on one thread", command)
        yield replace(row, ours=f"{page.seconds:.3g} s")
        size = web_page.compressed_megabytes()
        yield Row("The web page's files, gzipped", f"{size:.2f} MB", "", "")

    def checkpoint(self) -> Rows:
        files, tools = self.files, self.llama_cpp / "bin"
        quantized = files.large_gguf_q4(tools / "llama-quantize")
        logits = files.folder / "llama_1b.logits"
        perplexity: Command = [
            *(tools / "llama-perplexity", "-f", files.large_text(), "-c", "512", "--chunks", "1"),
            *("-t", self.threads, "--kl-divergence-base", logits, "-m"),
        ]
        commands: list[Command] = [
            self.comparing(files.large_checkpoint(), quantized, files.large_tokens()),
            [*perplexity, files.large_gguf()],
            [*perplexity, quantized, "--kl-divergence"],
        ]
        trials = [partial(private_memory, command) for command in commands]
        ours, first, second = side_by_side(trials, self.repeats)
        both = Cost(first.seconds + second.seconds, max(first.megabytes, second.megabytes))
        work = "`compare`, 1.2B parameters, bfloat16 checkpoint against Q4_K_M, 512 tokens"
        yield within(work, ours, "`llama-perplexity`'s two runs", both)
        against = f"Its scratch file: {logits.stat().st_size / 1e6:,.0f} MB"
        result = f"{ours.megabytes:,.0f} MB private"
        yield Row("", "No scratch file", against, result)

    def scaling_samples(self) -> Rows:
        models = self.files.resnet18(), self.files.resnet18_qdq()
        few, many = self.wholes(*(self.comparing(*models, self.files.images(n)) for n in (16, 160)))
        yield within("`compare`, ResNet-18, 160 samples", many, "16 samples", few)
        yield leaner(many, few)

    def scaling_threads(self) -> Rows:
        models = self.files.resnet18(), self.files.resnet18_qdq()
        start: Command = [self.program, "compare", *models, "-i", self.files.images(16)]
        one, many = self.wholes([*start, "--threads", "1"], [*start, "--threads", "16"])
        result = f"{(many.megabytes - one.megabytes) / 15:.0f} MB for each further thread"
        work = "`compare`, ResNet-18, 16 samples on 16 threads"
        yield Row(work, str(many), f"One thread: {one}", result)

    def serial_share(self) -> Rows:
        files = self.files
        for title, *operands in (
            ("ResNet-18, 32 samples", files.resnet18(), files.resnet18_qdq(), files.images(32)),
            (
                "SmolLM2-135M, 128 tokens",
                files.language_model(),
                files.language_model_int4(),
                files.tokens(1),
            ),
        ):
            command = self.comparing(*map(Path, operands))
            trials = [partial(serial_part, command), partial(run_once, [*command[:-1], "1"])]
            serial, whole = side_by_side(trials, self.repeats)
            against = f"All of it on one thread: {whole.seconds:.3g} s"
            result = f"{serial.seconds / whole.seconds:.1%} of it"
            work = f"The serial part of `compare`, {title}"
            yield Row(work, f"{serial.seconds:.2f} s", against, result)

    def scaling(self, size: str, small: Path, large: Path) -> Rows:
        for words in (["info"], ["tensors", "--stats"], ["run"], ["compare"]):
            copies = 2 if words == ["compare"] else 1
            start: Command = [self.program, *words]
            few, many = self.wholes([*start, *[small] * copies], [*start, *[large] * copies])
            yield within(f"`{' '.join(words)}`, {size}", many, "A tenth as many", few)

    def scaling_nodes(self) -> Rows:
        chains = (self.files.dense_chain(layers, 4) for layers in (1_000, 10_000))
        return self.scaling("20,000 nodes", *chains)

    def scaling_weights(self) -> Rows:
        chains = (self.files.dense_chain(GIB_LAYERS, width) for width in (324, 1024))
        return self.scaling("67M weights", *chains)


BENCHMARKS: dict[str, Callable[[Bench], Rows]] = {
    "compare-resnet": Bench.compare_resnet,
    "compare-mobilenet": Bench.compare_mobilenet,
    "sensitivity": Bench.sensitivity,
    "run-float": Bench.run_float,
    "run-int8": Bench.run_int8,
    "info-nodes": Bench.info_nodes,
    "info-weights": Bench.info_weights,
    "statistics": Bench.statistics,
    "language-model": Bench.language_model,
    "web": Bench.web,
    "checkpoint": Bench.checkpoint,
    "scaling-samples": Bench.scaling_samples,
    "scaling-threads": Bench.scaling_threads,
    "serial-share": Bench.serial_share,
    "scaling-nodes": Bench.scaling_nodes,
    "scaling-weights": Bench.scaling_weights,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=BENCHMARKS, help="may be repeated")
    writing = parser.add_mutually_exclusive_group()
    writing.add_argument("--merge", action="store_true", help="and keep the page's other rows")
    writing.add_argument("--replace", action="store_true", help="and drop the page's other rows")
    parser.add_argument("--repeats", type=int, default=REPEATS)
    parser.add_argument("--threads", default=str(len(os.sched_getaffinity(0))), help="of compare")
    parser.add_argument("--program", type=Path, default=ROOT / "build/nnprobe")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/bench", help="for workloads")
    parser.add_argument("--llama-cpp", type=Path, default=ROOT / "build/llama", help="its prefix")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(
        options.program,
        Workloads(options.folder),
        options.repeats,
        options.threads,
        options.llama_cpp,
    )
    peers = ", ".join(f"{p} {version(p)}" for p in ("onnx", "onnxruntime", "ai-edge-litert"))
    conditions = (
        f"Medians of {REPEATS} on {table.machine()}.\n"
        f"`compare` and its peers use {options.threads} threads. Peers: {peers}."
    )
    results = table.Results.read(PAGE) if options.merge else table.Results(conditions, {})
    if results.conditions != conditions:
        parser.error(f"the page's other rows are from other conditions:\n{results.conditions}")
    print(conditions, "", *table.HEADER, sep="\n")
    for name in options.only or BENCHMARKS:
        rows = list(BENCHMARKS[name](bench))
        for row in rows:
            if row.work and options.repeats != REPEATS:
                row.work += f" (median of {options.repeats})"
        print(*rows, sep="\n", flush=True)
        results.enter(name, rows)
        if options.merge or options.replace or not options.only:
            results.write(PAGE, BENCHMARKS)


if __name__ == "__main__":
    main()
