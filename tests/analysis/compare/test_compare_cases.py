"""compare on tiny models, each of which isolates one rule of the pairing or the verdict."""

import numpy as np
import pytest
from onnx import TensorProto
from onnxruntime.quantization import quantize_dynamic
from support.command import compared, nnprobe_json
from support.tiny_onnx import Net
from support.tiny_pairs import BIAS, GAIN, IMAGE, W1, W2, blamed, conv, layer_norm, two_layers

RNG = np.random.default_rng(2)


def test_local_figures_follow_from_arithmetic(compare):
    x = np.float32(RNG.normal(size=(5, 1, 400)))
    result = compare(
        lambda net, x: net.Mul(net.Neg(x), 3.0),
        lambda net, x: net.rounded(net.Mul(net.rounded(net.Neg(x), 0.02), 3.0), 0.07),
        shape=[1, 400],
        samples=x,
    )

    def stored(values, step):
        return np.clip(np.round(values / np.float32(step)), -128, 127) * np.float32(step)

    first = -x, stored(-x, 0.02)
    # The second node is given the first's rounded result in both models.
    second = 3 * first[1], stored(3 * first[1], 0.07)
    for pair, (expected, actual) in zip(result["pairs"], (first, second), strict=True):
        error = np.float64(actual - expected)
        sqnr = 10 * np.log10(np.sum(np.float64(expected) ** 2) / np.sum(error**2))
        assert pair["local_sqnr_db"] == pytest.approx(sqnr, abs=0.01)
        assert pair["local_max_error"] == pytest.approx(np.abs(error).max(), rel=1e-4)
        assert pair["local_peir"] == pytest.approx(np.abs(error).max() / np.ptp(expected), rel=1e-4)
    outside = np.mean((-x > 127.5 * 0.02) | (-x < -128.5 * 0.02))
    assert outside > 0
    assert result["pairs"][0]["clipped_share"] == pytest.approx(outside)


def test_equalized_weights_are_no_fault(compare):
    def equalized(net, x):
        scaled = conv(net, x, W1 * GAIN[:, None, None, None], BIAS * GAIN)
        return conv(net, net.Relu(scaled), W2 / GAIN[:, None, None])

    result = compare(two_layers, equalized)
    assert result["verdict"] == "match"
    assert [pair["link"] for pair in result["pairs"]][-2:] == ["per-channel", "same"]


def test_a_separate_bias_is_no_fault(compare):
    def separate(net, x):
        return conv(net, net.Relu(net.Add(conv(net, x, W1), BIAS[:, None, None])), W2)

    assert compare(two_layers, separate)["verdict"] == "match"
    assert compare(separate, two_layers)["verdict"] == "match"


def test_relu_and_pooling_may_trade_places(compare):
    pool = {"kernel_shape": [2, 2], "strides": [2, 2]}
    result = compare(
        lambda net, x: conv(net, net.MaxPool(net.Relu(conv(net, x, W1)), **pool), W2),
        lambda net, x: conv(net, net.Relu(net.MaxPool(conv(net, x, W1), **pool)), W2),
    )
    assert result["verdict"] == "match"


def test_clipping_what_a_later_relu_discards_is_no_fault(compare):
    def build(net, x, rounded=lambda t, *_: t):
        pooled = net.MaxPool(rounded(conv(net, x, W1), 0.02, -128), kernel_shape=[2, 2])
        return conv(net, net.Relu(pooled), W2)

    assert compare(build, lambda net, x: build(net, x, net.rounded))["verdict"] == "noise"


def test_a_dropped_relu_is_blamed_on_the_layer_before_it(compare):
    result = compare(two_layers, lambda net, x: conv(net, conv(net, x, W1, BIAS, out="a"), W2))
    assert blamed(result) == [("a", "missing-op")]


def test_a_dropped_last_node(compare):
    result = compare(
        lambda net, x: net.Softmax(conv(net, x, W1)), lambda net, x: conv(net, x, W1, out="a")
    )
    assert blamed(result) == [("a", "missing-op")]


def test_independent_faults_are_all_listed(compare):
    def faulty(net, x):
        first = conv(net, x, W1, BIAS + 0.01, out="a")
        return conv(net, net.Relu(first), W2.transpose(0, 1, 3, 2), out="b")

    assert blamed(compare(two_layers, faulty)) == [("a", "bias"), ("b", "weights")]


def test_a_fault_in_one_channel(compare):
    weights = W1.copy()
    weights[2, 0, 0, 0] += 0.01
    result = compare(
        two_layers, lambda net, x: conv(net, net.Relu(conv(net, x, weights, BIAS, out="a")), W2)
    )
    assert blamed(result) == [("a", "weights")]
    assert "1 of 4 output channels (2)" in result["culprit"]["message"]


def test_a_fault_that_only_a_late_sample_shows(compare):
    samples = RNG.normal(size=(20, *IMAGE))
    samples[17] *= 20
    result = compare(
        two_layers,
        lambda net, x: conv(net, net.Clip(conv(net, x, W1, BIAS), 0.0, 9.0, out="a"), W2),
        samples=samples,
    )
    assert blamed(result) == [("a", "attribute")]


def test_a_transposed_output(compare):
    result = compare(
        two_layers, lambda net, x: net.Transpose(two_layers(net, x), perm=[0, 1, 3, 2], out="a")
    )
    assert blamed(result) == [("a", "layout")]


def test_softmax_changed_its_meaning_in_opset_13(compare):
    def build(net, x):
        return net.Softmax(net.Relu(x), axis=1, out="a")

    result = compare(build, build, opsets=(11, 13))
    assert blamed(result) == [("a", "attribute")]
    assert "opset 13 and the reference's opset 11" in result["culprit"]["message"]


def test_another_way_to_resize(compare):
    def resize(mode):
        options = {"mode": "linear", "coordinate_transformation_mode": mode}
        return lambda net, x: net.Relu(net.Resize(x, "", [1.0, 1, 2, 2], out="a", **options))

    result = compare(resize("half_pixel"), resize("asymmetric"))
    assert blamed(result) == [("a", "attribute")]
    assert "is asymmetric; the reference's is half_pixel" in result["culprit"]["message"]


def test_float16_overflow_that_a_later_node_hides(compare):
    def in_half(net, x):
        result = layer_norm(net, net.Cast(x, to=TensorProto.FLOAT16), np.float16)
        return net.Cast(result, to=TensorProto.FLOAT)

    result = compare(layer_norm, in_half, shape=[1, 4], samples=[[800, -800, 0, 0]])
    assert blamed(result) == [("squares", "overflow")]


def test_a_wrong_constant(compare):
    result = compare(layer_norm, lambda net, x: layer_norm(net, x, epsilon=1e-2), shape=[3, 16])
    assert blamed(result) == [("shifted", "attribute")]
    assert "is 0.01; the reference's is 1e-05" in result["culprit"]["message"]


def test_a_decomposed_operator_is_no_fault(compare):
    def fused(net, x):
        return net.LayerNormalization(x, np.ones(16))

    assert compare(fused, layer_norm, shape=[3, 16])["verdict"] == "match"
    assert compare(layer_norm, fused, shape=[3, 16])["verdict"] == "match"


def test_masks_of_minus_infinity_are_alike(compare):
    def masked(never):
        mask = np.triu(np.full((8, 8), never, np.float32), 1)
        return lambda net, x: net.Softmax(net.Add(x, mask))

    assert compare(masked(-np.inf), masked(np.finfo(np.float32).min))["verdict"] == "match"


def test_nan_is_a_fault(compare):
    weights = W1.copy()
    weights[0, 0, 1, 1] = np.nan
    result = compare(
        two_layers, lambda net, x: conv(net, net.Relu(conv(net, x, weights, BIAS, out="a")), W2)
    )
    assert blamed(result) == [("a", "non-finite")]
    assert result["outputs"][0]["sqnr_db"] == "-inf"


def test_samples_of_several_sizes(tmp_path):
    paths = []
    for bias in (BIAS, BIAS + 1):
        net = Net()
        y = conv(net, net.Relu(conv(net, net.input([1, 4, "h", "w"]), W1, bias, out="a")), W2)
        paths.append(net.save(tmp_path / f"{len(paths)}.onnx", y))
    (tmp_path / "samples").mkdir()
    for side in range(5, 12):
        np.save(tmp_path / f"samples/{side}.npy", np.float32(RNG.normal(size=(1, 4, side, 6))))
    report = nnprobe_json("compare", *paths, "-i", tmp_path / "samples", status=1)
    assert report["candidates"][0]["samples"] == 7
    assert blamed(report["candidates"][0]) == [("a", "bias")]


def save_pair(folder, reference, candidate):
    nets = Net(), Net()
    return [
        net.save(folder / f"{index}.onnx", build(net, net.input(IMAGE)))
        for index, (net, build) in enumerate(zip(nets, (reference, candidate), strict=True))
    ]


def test_an_output_of_another_size_is_a_fault(tmp_path):
    paths = save_pair(
        tmp_path, lambda net, x: net.Relu(x), lambda net, x: net.ReduceMean(net.Relu(x), out="y")
    )
    assert blamed(compared(*paths, status=1)) == [("y", "outputs")]


def test_unsupported_operators_of_both_files_are_listed_at_once(tmp_path):
    paths = save_pair(
        tmp_path,
        lambda net, x: net.Wobble(net.Relu(net.Jiggle(x, domain="toys")), domain="toys"),
        lambda net, x: net.Spin(x, domain="toys"),
    )
    result = compared(*paths, status=2)
    assert result["verdict"] == "undecided"
    message = result["reason"]
    assert all(word in message for word in ("Jiggle", "Wobble", "Spin", "0.onnx", "1.onnx"))


def test_a_quantizer_after_heads_are_split(compare):
    def heads(net, x, rounded=lambda t, _: t):
        split = net.Reshape(net.Add(x, np.linspace(0, 1, 12)), [1, 5, 3, 4])
        return net.Softmax(rounded(net.Transpose(split, perm=[0, 2, 1, 3], out="heads"), 0.04))

    result = compare(heads, lambda net, x: heads(net, x, net.rounded), shape=[1, 5, 12])
    assert (result["verdict"], result["unpaired"]) == ("noise", [])
    assert result["pairs"][0]["reference"] == "heads"


def test_a_mask_that_is_quantized_with_the_scores(compare):
    mask = np.triu(np.full((8, 8), -3e38, np.float32), 1)
    result = compare(
        lambda net, x: net.Softmax(net.Add(x, mask)),
        lambda net, x: net.Softmax(net.rounded(net.Add(x, mask), 3e38 / 255, 127, out="a")),
    )
    assert blamed(result) == [("a", "coarse-step")]


def test_dynamic_quantization_with_a_bias_below_the_noise(tmp_path):
    net = Net()
    weights = RNG.normal(size=(2, 64, 64)) / 8
    hidden = net.Add(net.MatMul(net.input([1, 6, 64]), weights[0]), RNG.normal(size=64) * 1e-3)
    reference = net.save(tmp_path / "float.onnx", net.MatMul(net.Tanh(hidden), weights[1]))
    options = {"DefaultTensorType": TensorProto.FLOAT}
    quantize_dynamic(reference, tmp_path / "dynamic.onnx", extra_options=options)
    result = nnprobe_json("compare", reference, tmp_path / "dynamic.onnx")["candidates"][0]
    assert result["verdict"] == "noise"
    assert hidden in [pair["reference"] for pair in result["pairs"]]


def test_a_dropped_relu_that_max_pooling_mostly_hides(compare):
    def build(net, x, first, rounded=lambda t, _: t):
        joined = rounded(net.Concat(first, net.Neg(x), axis=1), 0.04)
        return rounded(net.MaxPool(joined, kernel_shape=[2, 2], strides=[2, 2]), 0.04)

    result = compare(
        lambda net, x: build(net, x, net.Relu(conv(net, x, W1))),
        lambda net, x: build(net, x, net.rounded(conv(net, x, W1), 0.04, out="a"), net.rounded),
    )
    assert blamed(result) == [("a", "missing-op")]


HEAVY_WEIGHTS, HEAVY_INPUT = RNG.normal(size=(512, 512)) / 23, [80, 512]


def test_the_local_error_of_a_heavy_layer_leaves_out_input_rounding(compare):
    x = np.float32(RNG.normal(size=(24, *HEAVY_INPUT)))
    result = compare(
        lambda net, x: net.MatMul(x, HEAVY_WEIGHTS),
        lambda net, x: net.rounded(net.MatMul(net.rounded(x, 0.05), HEAVY_WEIGHTS), 0.05),
        shape=HEAVY_INPUT,
        samples=x,
    )
    exact = (np.round(x / 0.05) * 0.05) @ HEAVY_WEIGHTS
    error = np.round(exact / 0.05) * 0.05 - exact
    expected = 10 * np.log10(np.sum(exact**2) / np.sum(error**2))
    assert result["pairs"][1]["local_sqnr_db"] == pytest.approx(expected, abs=0.1)
    assert result["pairs"][1]["cumulative_sqnr_db"] == pytest.approx(expected - 3, abs=0.2)


def test_a_fault_in_a_heavy_layer_that_only_a_late_sample_shows(compare):
    samples = RNG.normal(size=(12, *HEAVY_INPUT))
    samples[:10, :, 0] = 0
    wrong = HEAVY_WEIGHTS.copy()
    wrong[0] += 0.5
    result = compare(
        lambda net, x: net.MatMul(x, HEAVY_WEIGHTS),
        lambda net, x: net.rounded(net.MatMul(net.rounded(x, 0.05), wrong), 0.05, out="a"),
        shape=HEAVY_INPUT,
        samples=samples,
    )
    assert blamed(result) == [("a", "weights")]


def test_a_dead_channel_that_the_relu_discards_is_no_fault(compare):
    def build(level):
        bias = np.where(np.arange(4) == 1, level, BIAS)
        return lambda net, x: conv(net, net.Relu(conv(net, x, W1, bias)), W2)

    assert compare(build(-50), build(-20))["culprit"] is None
    assert compare(build(-50), build(1))["culprit"]["cause"] == "bias"


def test_dynamic_quantization_with_a_batch_norm_below_the_noise(tmp_path):
    gain, shift = 1 + RNG.normal(size=4) * 1e-3, RNG.normal(size=4) * 1e-3
    nets = Net(), Net()
    y = conv(nets[0], nets[0].input(IMAGE), W1)
    y = nets[0].BatchNormalization(y, gain, shift, np.zeros(4), np.ones(4), epsilon=0.0)
    reference = nets[0].save(tmp_path / "float.onnx", nets[0].Tanh(y))
    y = conv(nets[1], nets[1].input(IMAGE), W1 * gain[:, None, None, None], shift)
    folded = nets[1].save(tmp_path / "folded.onnx", nets[1].Tanh(y))
    options = {"DefaultTensorType": TensorProto.FLOAT}
    quantize_dynamic(folded, tmp_path / "dynamic.onnx", extra_options=options)
    assert compared(reference, tmp_path / "dynamic.onnx")["verdict"] == "noise"


def test_an_integer_product_is_paired_after_its_bias(tmp_path):
    net = Net()
    x = net.input(IMAGE)
    branches = [conv(net, x, weights, BIAS * 1e-3) for weights in (W1, W2)]
    reference = net.save(tmp_path / "float.onnx", net.Concat(*branches, axis=1))
    options = {"DefaultTensorType": TensorProto.FLOAT}
    quantize_dynamic(reference, tmp_path / "dynamic.onnx", extra_options=options)
    result = compared(reference, tmp_path / "dynamic.onnx")
    assert result["verdict"] == "noise"
    assert [pair["reference"] for pair in result["pairs"]][:2] == branches


def test_a_filter_padded_with_zeros_ignores_the_values_under_them(compare):
    identity = np.eye(32)[:, :, None, None]
    padded = np.pad(identity, [(0, 0), (0, 0), (1, 1), (1, 1)])
    result = compare(
        lambda net, x: net.Log(net.Conv(x, padded, pads=[1] * 4)),
        lambda net, x: net.Log(net.Conv(x, identity)),
        shape=[1, 32, 12, 12],
        samples=np.float32(np.random.default_rng(0).lognormal(0, 4, (4, 1, 32, 12, 12))),
    )
    assert result["verdict"] == "match"


@pytest.mark.parametrize("is_rounded", [False, True])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_weights_are_called_the_same_values_only_where_that_shows(is_rounded, is_shuffled, compare):
    generator = np.random.default_rng(0)
    weights, others = generator.normal(size=(2, 128, 128))
    wrong = generator.permutation(weights.ravel()).reshape(128, 128) if is_shuffled else others

    def stored(net):
        steps = np.int8(np.round(wrong / 0.3))
        return net.DequantizeLinear(steps, np.float32(0.3)) if is_rounded else wrong

    result = compare(
        lambda net, x: net.MatMul(x, weights),
        lambda net, x: net.MatMul(x, stored(net)),
        shape=[4, 128],
    )
    message = result["culprit"]["message"]
    assert ("the same values" in message) == (is_shuffled and not is_rounded)
    assert ("distributed like" in message) == is_rounded
