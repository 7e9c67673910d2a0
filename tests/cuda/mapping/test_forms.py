"""Each form of launch, at sizes that leave ragged ends, held to NumPy."""

from random import Random

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.compiler.running import random_variant
from tests.cuda.mapping import kernels
from tests.cuda.mapping.devices import devices, with_knobs, with_steps
from tilewright.compiler.index import symbol
from tilewright.compiler.records import Numerics
from tilewright.compiler.schedule import Bind, Fuse, ShareRows

S0, S1 = symbol(0), symbol(1)
DYNAMIC_SIZES = [(0, 8), (3, 0), (1, 1), (5, 64), (37, 36), (3, 131), (2, 1100)]
CASES = {
    "elementwise in place": (kernels.add_bias([37, 70], container="memref"), {"vectors": 4}),
    "dynamic elementwise": (kernels.add_bias([S0, S1], "f16"), {"width": 8, "vectors": 2}),
    "pooling": (kernels.padded_window("pooling_nhwc_max", 6), {"width": 4}),
    "depthwise": (kernels.padded_window("depthwise_conv_2d_nhwc_hwc"), {"width": 4, "rows": 4}),
    "transpose": (kernels.transpose([3, 44, 70], [0, 2, 1]), {"form": "squares", "width": 4}),
    "dynamic transpose": (kernels.transpose([S0, S1], dtype="i16"), {"form": "squares"}),
    "part of a warp": (kernels.reduction("ij->i", [21, 52], container="memref"), {"team": 4}),
    "block": (kernels.sum_and_maximum(3, 1000), {"team": 128, "vectors": 1}),
    "split rows": (kernels.sum_and_maximum(3, 1001), {"team": 8, "parts": 4}),
    "atomic rows": (
        kernels.reduction("ij->i", [3, 900], container="memref"),
        {"team": 64, "parts": 2, "join": "atomic"},
    ),
    "dynamic columns": (kernels.reduction("ij->j", [S0, S1], "maxsi", "i8"), {"form": "columns"}),
    "split columns": (kernels.reduction("ijk->ik", [2, 300, 20]), {"team": 8, "parts": 4}),
    "atomic columns": (
        kernels.reduction("ij->j", [200, 12], "addi", "i64"),
        {"team": 1, "parts": 4, "join": "atomic"},
    ),
    "softmax in a block": (kernels.softmax([3, 1000]), {"team": 64, "vectors": 4}),
    "softmax read again": (kernels.softmax([7, 333]), {"team": 16, "vectors": 2}),
    "softmax of one row": (kernels.softmax([200], "bf16"), {"team": 32}),
    "softmax of columns": (kernels.softmax([50, 12], dimension=0), {}),
    "dynamic softmax": (kernels.softmax([S0, S1]), {"team": 8, "width": 4, "vectors": 2}),
    "layer norm": (kernels.layer_norm(5, 520), {"team": 64, "vectors": 3}),
    "rms norm": (kernels.rms_norm(9, 96), {"team": 8, "vectors": 3}),
}


def check_at_all_sizes(program):
    for sizes in DYNAMIC_SIZES if program.plan.sizes[0] else [()]:
        program.check(*sizes)


@pytest.mark.parametrize("device", devices())
@pytest.mark.parametrize("name", CASES)
def test_at_chosen_knobs(name, device):
    source, knobs = CASES[name]
    check_at_all_sizes(device(source, with_knobs(**knobs)))


@pytest.mark.parametrize("device", devices(is_slow=True))
@pytest.mark.parametrize("name", CASES)
def test_at_random_knobs(name, device):
    for seed in range(4):
        check_at_all_sizes(device(CASES[name][0], random_variant(Random(f"{name}{seed}"))))


@pytest.mark.parametrize("device", devices())
def test_a_strict_softmax_has_the_same_bits_fused_and_not(device):
    source, strict = kernels.softmax([5, 100]), Numerics(strict=True)
    fused = with_steps(Bind(0, 64), ShareRows(0, 8, 4), *(Fuse(x, 1) for x in (1, 2, 3)))
    data = np.random.default_rng(0).normal(size=(5, 100)).astype("f")
    apart, together = device(source, numerics=strict), device(source, fused, numerics=strict)
    assert len(apart.launches) > len(together.launches) == 1
    assert apart(data)[0].tobytes() == together(data)[0].tobytes()


@pytest.mark.parametrize("device", devices())
def test_a_division_by_a_sum_is_right_at_the_ends_of_the_range(device):
    firsts = [1e-44, 3e-39, 1.0, 1.1e38, -1e38, 0.0, np.inf, np.nan]
    data = np.zeros((8, 4), "f")
    data[:, 0], data[:, 2] = firsts, np.float32(firsts) * 2
    with np.errstate(invalid="ignore"):
        wanted = data / data.sum(1, keepdims=True)
    assert_allclose(device(kernels.share_of_row_sum(8, 4))(data)[0], wanted, rtol=2e-7)
