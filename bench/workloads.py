"""Builds the models and samples that the benchmarks use, once, in a cache folder."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import model_checkpoint
import numpy as np
import onnx
import safetensors
from ai_edge_litert._pywrap_tensorflow_lite_calibration_wrapper import CalibrationWrapper
from faults.samples import SENTENCES
from huggingface_hub import hf_hub_download
from model_mobilenet import OnnxMobileNet, TfliteMobileNet
from model_resnet import ResNet18
from model_transformers import TOKENS, BertSmall, Llama
from onnx_graph import Floats, OnnxGraph
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from peer_qdq_loss_debug import SampleReader
from tokenizers import Tokenizer

IMAGE_SIDE = 224
ENCODER = "Xenova/all-MiniLM-L6-v2"
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def textures(count: int, seed: int, channels_last: bool = False) -> Floats:
    """Normalised noise with the 1/f spectrum of photographs."""
    generator = np.random.default_rng(seed)
    frequency = np.hypot(np.fft.fftfreq(IMAGE_SIDE)[:, None], np.fft.rfftfreq(IMAGE_SIDE))
    images = np.empty((count, 3, IMAGE_SIDE, IMAGE_SIDE), np.float32)
    for image in images:
        noise = generator.normal(size=image.shape[1:]) + 0.4 * generator.normal(size=image.shape)
        shaped = np.fft.irfft2(np.fft.rfft2(noise) / np.maximum(frequency, 1 / IMAGE_SIDE))
        image[:] = np.clip(shaped / shaped.std(), -2.1, 2.6)
    return np.ascontiguousarray(images.transpose(0, 2, 3, 1)) if channels_last else images


def checkpoint(repository: str) -> dict[str, Floats]:
    types = {"F32": np.float32, "BF16": ml_dtypes.bfloat16}
    stored = Path(hf_hub_download(repository, "model.safetensors")).read_bytes()
    return {
        name: np.frombuffer(t["data"], types[t["dtype"]]).reshape(t["shape"])
        for name, t in safetensors.deserialize(stored)  # type: ignore[no-untyped-call]
        if t["dtype"] in types
    }


def language_model() -> onnx.ModelProto:
    config = json.loads(Path(hf_hub_download(LANGUAGE_MODEL, "config.json")).read_text())
    return Llama(checkpoint(LANGUAGE_MODEL), config).build()


def dense_chain(layers: int, width: int) -> onnx.ModelProto:
    """MatMul and Relu in turn, each MatMul with float weights of its own."""
    weights = np.random.default_rng(3).random((width, width), np.float32)
    weights /= weights.sum(axis=0)  # Each layer averages, so values neither overflow nor vanish.
    graph, x = OnnxGraph(), "input"
    for i in range(layers):
        x = graph.node("MatMul", [x, graph.constant(weights, f"w{i}")], f"y{i}")
        x = graph.node("Relu", [x], f"x{i + 1}")
    return graph.model([1, width], [1, width])


@dataclass
class Workloads:
    folder: Path

    def cached(self, name: str, write: Callable[[Path], object]) -> Path:
        path = self.folder / name
        if not path.exists():
            print(f"making {path}", flush=True)
            unfinished = self.folder / f"unfinished_{name}"
            write(unfinished)
            unfinished.rename(path)
        return path

    def cached_onnx(self, name: str, build: Callable[[], onnx.ModelProto]) -> Path:
        return self.cached(name, lambda path: onnx.save(build(), path))

    def images(self, count: int, channels_last: bool = False) -> Path:
        name = f"samples_{count}{'_nhwc' if channels_last else ''}.npy"
        return self.cached(name, lambda path: np.save(path, textures(count, 2, channels_last)))

    def tokens(self, count: int) -> Path:
        ids = np.random.default_rng(6).integers(1000, 30000, (count, TOKENS))
        return self.cached(f"tokens_{count}.npy", lambda path: np.save(path, ids))

    def resnet18(self) -> Path:
        return self.cached_onnx(
            "resnet18.onnx", lambda: ResNet18(checkpoint("timm/resnet18.a1_in1k")).build()
        )

    def resnet18_qdq(self) -> Path:
        def write(path: Path) -> None:
            quantize_static(
                self.resnet18(),
                path,
                SampleReader(textures(16, seed=1)),
                quant_format=QuantFormat.QDQ,
                per_channel=True,
                activation_type=QuantType.QInt8,
                weight_type=QuantType.QInt8,
            )

        return self.cached("resnet18_qdq.onnx", write)

    def mobilenet_onnx(self) -> Path:
        return self.cached_onnx("mobilenet_v2.onnx", OnnxMobileNet().build)

    def mobilenet_tflite(self) -> Path:
        return self.cached(
            "mobilenet_v2.tflite", lambda p: p.write_bytes(TfliteMobileNet().build())
        )

    def mobilenet_int8(self) -> Path:
        """By LiteRT's post-training quantizer, with float input and output."""

        def write(path: Path) -> None:
            model = self.mobilenet_tflite().read_bytes()  # The calibrator only borrows it.
            calibrator = CalibrationWrapper(model, [], [])
            calibrator.Prepare()
            for image in textures(8, seed=1, channels_last=True):
                calibrator.FeedTensor([image[None]])
            real, int8, int32 = (np.dtype(name).num for name in ("float32", "int8", "int32"))
            path.write_bytes(calibrator.QuantizeModel(real, real, False, int8, int32, False, False))

        return self.cached("mobilenet_v2_int8.tflite", write)

    def bert_small(self) -> Path:
        return self.cached_onnx("bert_small.onnx", BertSmall().build)

    def language_model(self) -> Path:
        return self.cached_onnx("smollm2.onnx", language_model)

    def language_model_int4(self) -> Path:
        def build() -> onnx.ModelProto:
            quantizer = MatMulNBitsQuantizer(onnx.load(self.language_model()), block_size=32)
            quantizer.process()
            model: onnx.ModelProto = quantizer.model.model
            return model

        return self.cached_onnx("smollm2_int4.onnx", build)

    def minilm(self) -> tuple[Path, Path]:
        """As published: in float, and with dynamic int8."""
        files = [
            Path(hf_hub_download(ENCODER, f"onnx/model{end}.onnx")) for end in ("", "_quantized")
        ]
        return files[0], files[1]

    def sentences(self, count: int) -> Path:
        def write(path: Path) -> None:
            ids = np.load(self.tokens(count))
            np.savez(path, input_ids=ids, attention_mask=0 * ids + 1, token_type_ids=0 * ids)

        return self.cached(f"sentences_{count}.npz", write)

    def english_sentences(self, count: int) -> Path:
        """Padded to the longest."""

        def write(path: Path) -> None:
            tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
            tokenizer.enable_padding()
            rows = tokenizer.encode_batch(SENTENCES[:count])
            ids, mask = np.array([r.ids for r in rows]), np.array([r.attention_mask for r in rows])
            np.savez(path, input_ids=ids, attention_mask=mask, token_type_ids=0 * ids)

        return self.cached(f"english_{count}.npz", write)

    def large_checkpoint(self) -> Path:
        return self.cached("llama_1b", model_checkpoint.write_checkpoint)

    def large_gguf(self) -> Path:
        return self.cached("llama_1b_BF16.gguf", model_checkpoint.write_gguf)

    def large_gguf_q4(self, quantizer: Path) -> Path:
        def write(path: Path) -> None:
            command: list[str | Path] = [quantizer, self.large_gguf(), path, "Q4_K_M"]
            subprocess.run(command, capture_output=True, check=True)

        return self.cached("llama_1b_Q4_K_M.gguf", write)

    def large_text(self) -> Path:
        return self.cached("llama_1b.txt", lambda path: path.write_bytes(model_checkpoint.text()))

    def large_tokens(self) -> Path:
        return self.cached("llama_1b.npy", lambda p: np.save(p, model_checkpoint.first_tokens()))

    def dense_chain(self, layers: int, width: int) -> Path:
        return self.cached_onnx(f"chain_{layers}x{width}.onnx", lambda: dense_chain(layers, width))
