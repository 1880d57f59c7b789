"""The corpus's real inputs, prepared as each model expects them. The first axis counts samples."""

import numpy as np
from PIL import Image


def images(paths, size, mode="RGB"):
    pixels = [Image.open(path).convert(mode).resize(size, Image.BILINEAR) for path in paths]
    return np.array(pixels, np.float32).reshape(len(pixels), size[1], size[0], -1)


def photo_paths(corpus):
    return sorted([*corpus.glob("inputs/photos/*"), *corpus.glob("inputs/person/*")])


def cifar10(corpus):
    stored = np.load(corpus / "inputs/cifar10/cifar10-test-data-class3.npz")["arr_0"]
    return stored.transpose(0, 2, 3, 1).astype(np.float32)


def wake_words(corpus):
    return images(photo_paths(corpus), (96, 96)) / 255


def machine_sounds(corpus):
    frames = np.fromfile(next(corpus.glob("inputs/ad01/*.bin")), np.float32)
    return frames.reshape(-1, 640)


def mnist(corpus):
    return images(sorted(corpus.glob("inputs/mnist_png/*")), (28, 28), "L") / 255


def faces(corpus):
    return (images(photo_paths(corpus), (320, 240)).transpose(0, 3, 1, 2) - 127) / 128


# Float model, quantized model, samples.
TFLITE_PAIRS = {
    "resnet8": ("mlperf_tiny/pretrainedResnet", "mlperf_tiny/pretrainedResnet_quant", cifar10),
    "vww": ("mlperf_tiny/vww_96_float", "mlperf_tiny/vww_96_int8", wake_words),
    "ad01": ("mlperf_tiny/ad01_fp32", "mlperf_tiny/ad01_int8", machine_sounds),
    "mnist": ("quantizer/conv_fc_mnist", "quantizer/mnist_quantized", mnist),
}


def tflite_pair(corpus, name, folder):
    """The two models' paths, and that of a file of samples."""
    reference, candidate, prepare = TFLITE_PAIRS[name]
    np.save(folder / "samples.npy", prepare(corpus))
    models = corpus / "tflite"
    return models / f"{reference}.tflite", models / f"{candidate}.tflite", folder / "samples.npy"
