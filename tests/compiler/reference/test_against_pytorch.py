"""PyTorch is another correct implementation, so it must pass each model's case."""

import importlib

import ml_dtypes
import numpy as np
import pytest

from tilewright.compiler.dtypes import DTYPES, numpy_dtype
from tilewright.compiler.index import Index
from tilewright.compiler.records import Array
from tilewright.compiler.reference import make_case

pytestmark = pytest.mark.slow

BLOCKS = [
    *("attention", "bert_layer", "embedding_add", "gpt2_mlp", "layer_norm", "linear_bf16"),
    *("linear_f16", "linear_gelu_dynamic", "llama_ffn", "matmul_i8", "mlp_dense_resource"),
    *("mobilenetv2_block", "resnet50_bottleneck", "resnet_stem", "softmax", "causal_attention"),
    *("classifier_head", "conv1d_glu", "conv3d_pool", "group_norm_upsample", "integer_masks"),
    *("grouped_dilated_conv", "rotary_concat", "squeeze_excite"),
]


@pytest.fixture
def export():
    pytest.importorskip("transformers")
    pytest.importorskip("torch")
    return importlib.import_module("tests.workloads.export")


def to_torch(array):
    torch = pytest.importorskip("torch")
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def checked_expectations(export, name, file):
    module, examples = export.build(name)
    types = []
    for array in map(export.to_numpy, examples):
        dtype = next(dtype for dtype in DTYPES if numpy_dtype(dtype) == array.dtype)
        types.append(Array(dtype, tuple(map(Index.of, array.shape))))
    case = make_case(file.read_text(), name, types, ())
    results = export.expected(module, [to_torch(array) for array in case.arguments])
    for expectation, result in zip(case.expected.values(), results, strict=True):
        assert expectation.mismatch(result) is None
    return list(case.expected.values())


@pytest.mark.parametrize("name", BLOCKS)
def test_a_block(export, name):
    expectations = checked_expectations(export, name, export.FOLDER / f"{name}.mlir")
    assert expectations[0].wanted.std() > 0


@pytest.mark.parametrize("name", ["resnet18", "minilm"])
def test_a_whole_models_check_is_still_tight(export, name, tmp_path):
    pytest.importorskip("torch_mlir")
    for expectation in checked_expectations(export, name, export.export(name, tmp_path)):
        assert expectation.allowed.max() < 1e-2 * expectation.wanted.std()
