"""Pretrained models from Hugging Face, exported to .pt2 and ONNX, against PyTorch."""

import pytest
import timm
import torch
import transformers
from exporting import assert_matches, eager_results, save_inputs, save_pt2
from support.command import nnprobe_json

SENTENCES = ["A debugger finds the first node that goes wrong.", "It needs no framework."]


class FirstOutput(torch.nn.Module):
    def __init__(self, model, **options):
        super().__init__()
        self.model, self.options = model, options

    def forward(self, data, mask=None):
        masks = {} if mask is None else {"attention_mask": mask}
        return self.model(data, **masks, **self.options)[0]


def load(kind, name, **options):
    return kind.from_pretrained(name, dtype=torch.float32, **options)


def tokens(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    batch = tokenizer(SENTENCES, padding=True, return_tensors="pt")
    return batch["input_ids"], batch["attention_mask"]


def classifier(name):
    return timm.create_model(f"hf-hub:{name}", pretrained=True), (torch.randn(1, 3, 224, 224),)


def vision_transformer(name):
    model = load(transformers.AutoModelForImageClassification, name)
    return FirstOutput(model), (torch.randn(1, 3, 224, 224),)


def text_encoder(name):
    return FirstOutput(load(transformers.AutoModel, name)), tokens(name)


def language_model(name):
    # With fused attention, torch fails to decompose GPT-2.
    options = {"attn_implementation": "eager"} if "gpt2" in name else {}
    model = load(transformers.AutoModelForCausalLM, name, **options)
    return FirstOutput(model, use_cache=False), tokens(name)


def speech_encoder(name):
    return FirstOutput(load(transformers.AutoModel, name).encoder), (torch.randn(1, 80, 3000),)


MODELS = {
    "timm/resnet18.a1_in1k": classifier,
    "sentence-transformers/all-MiniLM-L6-v2": text_encoder,
    "distilbert/distilgpt2": language_model,
    "google/vit-base-patch16-224": vision_transformer,
    "openai/whisper-tiny": speech_encoder,
    "HuggingFaceTB/SmolLM2-135M-Instruct": language_model,
}


@pytest.fixture(scope="module", params=MODELS)
def pretrained(request):
    torch.manual_seed(0)
    module, inputs = MODELS[request.param](request.param)
    return module.eval(), inputs, eager_results(module.eval(), inputs)


@pytest.fixture(scope="module")
def program(pretrained, tmp_path_factory):
    module, inputs, _ = pretrained
    path = save_pt2(tmp_path_factory.mktemp("pt2") / "model.pt2", module, inputs)
    yield path
    path.unlink()


@pytest.fixture(scope="module")
def onnx_model(pretrained, tmp_path_factory):
    module, inputs, _ = pretrained
    path = tmp_path_factory.mktemp("onnx") / "model.onnx"
    torch.onnx.export(module, inputs, path, external_data=False, verbose=False)
    yield path
    path.unlink()


def test_pt2(pretrained, program):
    _, inputs, expected = pretrained
    assert_matches(program, inputs, expected, tolerance=1e-4)


def test_core_aten(pretrained, tmp_path):
    module, inputs, expected = pretrained
    path = save_pt2(tmp_path / "model.pt2", module, inputs, core=True)
    assert_matches(path, inputs, expected, tolerance=1e-4)
    path.unlink()


def test_onnx(pretrained, onnx_model):
    _, inputs, expected = pretrained
    assert_matches(onnx_model, inputs, expected, tolerance=1e-4)


def test_compare_finds_the_two_exports_equal(pretrained, program, onnx_model):
    samples = save_inputs(program, pretrained[1])
    report = nnprobe_json("compare", program, onnx_model, "-i", samples)
    assert report["candidates"][0]["verdict"] == "match"
