"""Contractions of every form that a template must serve, and ways to run them under one."""

from tests.compiler.programs import Function, arithmetic
from tests.compiler.running import Program, random_variant
from tests.cuda.mapping import devices
from tilewright.compiler.dtypes import is_float
from tilewright.compiler.index import Index, symbol
from tilewright.compiler.space import Space

S0, S1 = Index.of(symbol(0)), Index.of(symbol(1))
SUM_TYPES = {"f16": "f32", "bf16": "f32", "i8": "i32"}


class OnEmulator(devices.OnEmulator):
    space = Program.space


class OnGpu(devices.OnGpu):
    space = Program.space


def from_family(suffix, random=None, **knobs):
    """A chooser of the family's default with these knobs, or of any of its points."""

    def choose(space):
        family = next((x for x in space.families if x.name.endswith(suffix)), None)
        if family is None:
            assert [x.name for x in space.families] == ["loops"]
            return space.default  # a kernel with no contraction
        if random:
            return random_variant(random)(Space((family,)))
        chosen = {**family.starts[0], **knobs}
        assert knobs.keys() <= family.choices.keys() and not family.violation(chosen)
        return family.variant(family.point(chosen))

    return choose


def _multiply_add(dtype):
    total = SUM_TYPES.get(dtype, dtype)
    lines, (a, b) = [], ("%a", "%b")
    if total != dtype:
        widen = "arith.extf" if is_float(dtype) else "arith.extsi"
        lines, (a, b) = [f"%w{x} = {widen} %{x} : {dtype} to {total}" for x in "ab"], ("%wa", "%wb")
    lines.append(f"%p = {arithmetic('mul', dtype)} {a}, {b} : {total}")
    return "\n".join([*lines, f"%r = {arithmetic('add', dtype)} %out, %p : {total}"])


def _with_bias(f, sums, axes, dtype):
    """Adds a bias along the last axis, and rounds a float to the type of the factors."""
    bias, total = f.argument(sums.dtype, sums.shape[-1:]), sums.dtype
    body = f"%r = {arithmetic('add', total)} %a, %b : {total}"
    result = f.generic(f"{axes},{axes[-1]}->{axes}", [sums, bias], f.empty(total, sums.shape), body)
    if dtype in ("f16", "bf16"):
        return f.map(f"%r = arith.truncf %a : f32 to {dtype}", result, dtype=dtype)
    return result


def einsum(subscripts, dtype, *, adds_to_argument=False, **sizes):
    f, total = Function(), SUM_TYPES.get(dtype, dtype)
    *inputs, output = subscripts.replace("->", ",").split(",")
    factors = [f.argument(dtype, map(sizes.get, axes)) for axes in inputs]
    shape = [sizes[axis] for axis in output]
    if adds_to_argument:
        return f.text(
            f.generic(subscripts, factors, f.argument(total, shape), _multiply_add(dtype))
        )
    sums = f.generic(subscripts, factors, f.filled(0, total, shape), _multiply_add(dtype))
    return f.text(_with_bias(f, sums, output, dtype))


def _gram_matrix(dtype):
    f, total = Function(), SUM_TYPES.get(dtype, dtype)
    x = f.argument(dtype, (S0, S1))
    return f.text(
        f.generic("mk,nk->mn", [x, x], f.filled(0, total, (S0, S0)), _multiply_add(dtype))
    )


def convolution(dtype, channels, stride=1):
    """A padded 3x3 convolution over a batch of two images."""
    f, total = Function(), SUM_TYPES.get(dtype, dtype)
    image = f.pad(f.argument(dtype, (2, 9, 11, channels)), [0, 1, 1, 0], [0, 1, 1, 0], 0)
    weights = f.argument(dtype, (3, 3, channels, 24))
    shape = (2, 8 // stride + 1, 10 // stride + 1, 24)
    op = f"conv_2d_nhwc_hwcf {{strides = dense<{stride}> : tensor<2xi64>}}"
    sums = f.named(op, [image, weights], f.filled(0, total, shape))
    return f.text(_with_bias(f, sums, "nhwf", dtype))


def forms(dtype):
    """By name, a program, its options, and the sizes to check it at."""
    dynamic = {"sizes": {"s0": [40], "s1": [72]}}
    some_sizes = [(40, 72), (1, 1), (0, 5), (3, 0), (130, 37)]
    return {
        "aligned": (einsum("mk,nk->mn", dtype, m=256, n=256, k=256), {}, [()]),
        "ragged": (einsum("mk,kn->mn", dtype, m=136, n=272, k=80), {}, [()]),
        "odd": (einsum("mk,kn->mn", dtype, m=33, n=77, k=55), {"constant_args": [1]}, [()]),
        "transposed": (einsum("km,nk->mn", dtype, m=144, n=48, k=112), {}, [()]),
        "heads": (einsum("bmhk,bnhk->bhmn", dtype, b=2, h=3, m=40, n=24, k=32), {}, [()]),
        "scattered": (einsum("mk,hnk->hmn", dtype, h=3, m=20, n=12, k=48), {}, [()]),
        "thin": (einsum("mk,nk->mn", dtype, m=12, n=18, k=1030), {}, [()]),
        "one row": (einsum("mk,nk->mn", dtype, m=1, n=77, k=64), {}, [()]),
        "updating": (
            einsum("mk,nk->mn", dtype, adds_to_argument=True, m=24, n=32, k=512),
            {},
            [()],
        ),
        "dynamic rows": (
            einsum("mk,nk->mn", dtype, m=S0, n=48, k=64),
            {},
            [(32,), (0,), (1,), (300,)],
        ),
        "dynamic depth": (_gram_matrix(dtype), dynamic, some_sizes),
        "convolution": (convolution(dtype, 16), {"constant_args": [1]}, [()]),
        "stem": (convolution(dtype, 3, stride=2), {}, [()]),
    }
