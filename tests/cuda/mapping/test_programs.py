"""What the CPU is held to, under generated GPU schedules: random programs, models and meanings."""

import itertools
from random import Random

import pytest

from tests.compiler import test_dynamic, test_models, test_ops, test_semantics
from tests.compiler.random_programs import RandomProgram
from tests.compiler.running import default, random_variant
from tests.cuda.mapping.devices import OnEmulator, devices
from tilewright.compiler.records import Numerics

RUN_SIZES = (0, 1, 2, 7, 16, 40)
QUICK, SLOW = 4, 110
SMALL_MODELS = [
    "causal_attention",
    "classifier_head",
    "conv1d_glu",
    "conv3d_pool",
    "dynamic_encoder",
    "embedding_add",
    "group_norm_upsample",
    "grouped_dilated_conv",
    "integer_masks",
    "rotary_concat",
    "squeeze_excite",
]


def check_seed(seed, device):
    random = Random(seed)
    written = RandomProgram(random)
    program = device(
        written.source,
        random_variant(random) if seed % 4 else default,
        constant_args=written.constant_args(),
        numerics=Numerics(strict=seed % 5 == 4 and "f16" not in written.source),
    )
    plan = program.plan
    allowed = [
        sizes
        for sizes in itertools.product(RUN_SIZES, repeat=len(plan.sizes[0]))
        if all(rule.value.evaluate(sizes) >= 0 for rule in plan.requirements)
    ]
    for sizes in random.sample(allowed, min(len(allowed), 5)) or plan.sizes:
        program.check(*sizes)


@pytest.mark.parametrize("device", devices())
@pytest.mark.parametrize("seed", range(QUICK))
def test_random_programs(seed, device):
    check_seed(seed, device)


@pytest.mark.parametrize("device", devices(is_slow=True))
@pytest.mark.parametrize("seed", range(QUICK, SLOW))
def test_more_random_programs(seed, device):
    check_seed(seed, device)


@pytest.mark.parametrize("device", devices(is_slow=True))
@pytest.mark.parametrize("name", SMALL_MODELS)
def test_exported_models(name, device):
    program = device(test_models.source(name), random_variant(Random(name))).check()
    for sizes in test_models.OTHER_SIZES.get(name, ()):
        program.check(*sizes)


class TestMeanings:
    """The CPU's own tests, with the device in place of their `Program`."""

    @pytest.fixture(autouse=True, params=devices(is_slow=True))
    def _on_the_device(self, request, monkeypatch):
        for module in (test_dynamic, test_ops, test_semantics):
            monkeypatch.setattr(module, "Program", request.param)

    test_start = staticmethod(test_semantics.test_a_sum_starts_from_its_output_once)
    test_in_place = staticmethod(test_semantics.test_a_matmul_accumulates_in_place_once)
    test_recurrence = staticmethod(test_semantics.test_a_recurrence_is_never_split_or_reordered)
    test_index = staticmethod(test_semantics.test_linalg_index_keeps_its_offset_in_a_tile)
    test_static_sizes = staticmethod(test_semantics.test_static_sizes_of_0_and_1)
    test_dynamic_sizes = staticmethod(test_semantics.test_dynamic_sizes_of_0_and_1)
    test_rank_0 = staticmethod(test_semantics.test_rank_0)
    test_nan = staticmethod(test_semantics.test_each_extreme_keeps_its_rule_for_nan)
    test_strict = staticmethod(test_semantics.test_strict_sums_keep_their_order_in_every_variant)
    test_gather = staticmethod(test_semantics.test_a_gather_out_of_range_is_an_error)
    test_skipped_gather = staticmethod(test_semantics.test_a_gather_that_a_branch_skips_is_no_error)
    test_scan = staticmethod(test_semantics.test_a_scan)
    test_types = staticmethod(test_ops.test_every_element_type_is_moved_and_reduced)
    test_named = staticmethod(test_ops.test_named_contractions_convolutions_and_poolings)
    test_tensor_ops = staticmethod(test_ops.test_tensor_ops)
    test_views = staticmethod(test_dynamic.test_views_of_memrefs_are_written_in_place)


@pytest.mark.slow
def test_offsets_past_2_to_the_32(monkeypatch):
    monkeypatch.setattr(test_semantics, "Program", OnEmulator)
    test_semantics.test_offsets_past_2_to_the_32(40)
