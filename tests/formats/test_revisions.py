"""What a change leaves alone is written as it was stored."""

import io
import zipfile

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from support import tflite
from support.circle import load_circle
from support.mending import drive, mend, needs_driver, normal, onnx_file, run
from support.paths import DIGITS

pytestmark = needs_driver

X, OLD, NEW = normal(0, 1, 32), normal(1, 32, 32), normal(2, 32, 32)
TWO_LAYERS = "net (float[1, 32] x) => (float[1, 32] y) { h = MatMul(x, a)  y = MatMul(h, b) }"


def plain(item):
    if isinstance(item, np.ndarray):
        return item.tobytes()
    if isinstance(item, list):
        return [plain(element) for element in item]
    return {key: plain(v) for key, v in vars(item).items()} if hasattr(item, "__dict__") else item


def rewritten(source, folder):
    target = folder / f"same{source.suffix}"
    assert drive(source, target).returncode == 0
    assert target.stat().st_size < 1.03 * source.stat().st_size
    return target


def test_an_unchanged_onnx_model_is_the_same_message(tmp_path):
    model = onnx.load(DIGITS / "int8.onnx")
    model.graph.node[0].MergeFromString(b"\xf8\x07\x01")  # A field that the schema lacks.
    onnx.save(model, source := tmp_path / "model.onnx")
    assert onnx.load(rewritten(source, tmp_path)) == model


@pytest.mark.parametrize(
    "name",
    [
        "tflite/quantizer/two_signatures.tflite",
        "tflite/litert/nested_while.tflite",
        "tflite/litert/sparse_tensor.tflite",
        "circle/while_000.circle",
    ],
)
def test_an_unchanged_flatbuffer_has_the_same_tables(corpus, tmp_path, name):
    load = load_circle if name.endswith(".circle") else tflite.load
    assert plain(load(rewritten(corpus / name, tmp_path))) == plain(load(corpus / name))


def test_external_data_goes_to_a_file_of_its_own(tmp_path):
    (given := tmp_path / "given").mkdir()
    source = onnx_file(given / "net.onnx", TWO_LAYERS, a=OLD, b=OLD)
    onnx.save(onnx.load(source), source, save_as_external_data=True, location="weights")
    before = (given / "weights").read_bytes()
    mended = mend(source, tmp_path, ("weights", "y", NEW, 0, ""))
    assert (given / "weights").read_bytes() == before
    (given / "weights").unlink()
    assert (tmp_path / "mended.onnx.data").stat().st_size == len(before)
    np.testing.assert_allclose(run(mended, X)[0], X @ OLD @ NEW, rtol=1e-4, atol=1e-4)


def test_an_old_ir_lists_new_initializers_as_inputs(tmp_path):
    text = TWO_LAYERS.replace("x)", "x, float[32, 32] a)", 1).replace("h, b", "h, a")
    source = onnx_file(tmp_path / "old.onnx", text, 8, 3, a=OLD)
    mended = mend(source, tmp_path, ("weights", "y", NEW, 0, ""))
    np.testing.assert_allclose(run(mended, X)[0], X @ OLD @ NEW, rtol=1e-4, atol=1e-4)


def test_layers_that_get_the_same_new_weights_still_share_them(tmp_path):
    source = onnx_file(tmp_path / "tied.onnx", TWO_LAYERS.replace("h, b", "h, a"), a=OLD)
    mended = mend(source, tmp_path, *[("weights", layer, NEW, 0, "") for layer in "hy"])
    assert [tensor.name for tensor in onnx.load(mended).graph.initializer] == ["a"]
    np.testing.assert_allclose(run(mended, X)[0], X @ NEW @ NEW, rtol=1e-4, atol=1e-4)


def test_a_function_gets_its_new_constants_as_nodes(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17, "own": 1]>
        net (float[1, 32] x) => (float[1, 32] y) { y = own.twice(x) }
        <domain: "own", opset_import: ["": 17]> twice (a) => (b) { b = Add(a, a) }""")
    onnx.save(model, source := tmp_path / "net.onnx")
    mended = mend(source, tmp_path, ("clamp", "b", -1, 0.5))
    np.testing.assert_array_equal(run(mended, X)[0], np.clip(2 * X, -1, 0.5))


def dense_net():
    net = tflite.Builder()
    x, h = net.input("float32", X.shape), net.tensor("float32", X.shape)
    negated, y = net.tensor("float32", X.shape), net.output("float32", X.shape)
    net.operator("FULLY_CONNECTED", [x, net.constant(OLD), -1], [h], "FullyConnected")
    net.operator("NEG", [h], [negated])
    net.operator("FULLY_CONNECTED", [negated, net.constant(OLD), -1], [y], "FullyConnected")
    return net


@pytest.mark.parametrize(
    ("change", "stays"), [(("exchange", "t2", 0, 1), False), (("clamp", "t2", 0, 6), True)]
)
def test_a_plan_of_memory_stays_only_with_the_tensors_that_it_was_made_for(change, stays, tmp_path):
    net = tflite.Builder()
    x, h = net.input("float32", X.shape), net.tensor("float32", X.shape)
    net.operator("NEG", [x], [h])
    net.operator("SUB", [x, h], [net.output("float32", X.shape)], "Sub")
    net.model.metadata = [schema.MetadataT("OfflineMemoryAllocation", 0)]
    source, target = tflite.save(net.model, tmp_path / "net.tflite"), tmp_path / "mended.tflite"
    said = drive(source, target, change).stdout
    assert len(tflite.load(target).metadata) == stays == ("left out" not in said)


def test_signatures_metadata_and_appended_files_follow_the_tensors_that_move(tmp_path):
    model = dense_net().model
    ends = [[schema.TensorMapT(name, index)] for name, index in (("in", 0), ("out", 3))]
    model.signatureDefs = [schema.SignatureDefT(*ends, "serve")]
    model.metadata = []
    for name in ("author", "OfflineMemoryAllocation"):
        model.metadata.append(schema.MetadataT(name, len(model.buffers)))
        model.buffers.append(schema.BufferT(np.frombuffer(name.encode(), np.uint8)))
    source, target = tflite.save(model, tmp_path / "net.tflite"), tmp_path / "mended.tflite"
    with zipfile.ZipFile(source, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")

    assert "OfflineMemoryAllocation" in drive(source, target, ("skip", "t2", "t1")).stdout
    mended = tflite.load(target)
    assert [(m.name, bytes(mended.buffers[m.buffer].data)) for m in mended.metadata] == [
        (b"author", b"author")
    ]
    assert len(mended.subgraphs[0].tensors) == 5
    served = tflite.reference(target).get_signature_runner("serve")(**{"in": X})["out"]
    np.testing.assert_allclose(served, X @ OLD.T @ OLD.T, rtol=1e-4, atol=1e-4)
    with zipfile.ZipFile(io.BytesIO(target.read_bytes())) as archive:
        assert archive.read("labels.txt") == b"cat\ndog\n"


def test_buffers_after_the_flatbuffer_stay_after_it(tmp_path):
    model, start = dense_net().model, 4096
    for i, buffer in enumerate(model.buffers[1:]):
        buffer.data, buffer.offset, buffer.size = None, start + i * OLD.nbytes, OLD.nbytes
    source = tmp_path / "net.tflite"
    source.write_bytes(tflite.serialize(model).ljust(start, b"\0") + 2 * OLD.tobytes())
    mended = mend(source, tmp_path, ("weights", "t3", NEW, 0, ""))
    assert [buffer.size for buffer in tflite.load(mended).buffers if buffer.offset] == [4096] * 2
    np.testing.assert_allclose(run(mended, X)[0], -X @ OLD.T @ NEW.T, rtol=1e-4, atol=1e-4)


def test_blocks_get_a_new_tensor_of_scales_in_place_of_the_old(tmp_path):
    net, weights = tflite.Builder(), normal(3, 8, 64)
    x, y = net.input("float32", [1, 64]), net.output("float32", [1, 8])
    scales = net.constant(np.ones((8, 2)), "float16")
    stored = net.constant(np.ones((8, 64)), "int4")
    net.graph.tensors[stored].quantization = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=schema.BlockwiseQuantizationT(scales, -1, 32),
    )
    net.operator("FULLY_CONNECTED", [x, stored, -1], [y], "FullyConnected")
    source = tflite.save(net.model, tmp_path / "net.tflite")
    mended = mend(source, tmp_path, ("weights", "t1", weights, 0, ""))
    assert len(tflite.load(mended).subgraphs[0].tensors) == 4
    rows = [run(mended, row[None], is_optimized=True)[0][0] for row in np.eye(64, dtype=np.float32)]
    assert np.abs(np.transpose(rows) - weights).max() < np.abs(weights).max() / 13
