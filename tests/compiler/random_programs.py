"""Seeded random linalg programs: chains of ops at awkward shapes, in any element type."""

import re

from tests.compiler.programs import REDUCING_OPS, Function, arithmetic
from tilewright.compiler.dialects.linalg import table
from tilewright.compiler.dtypes import is_float
from tilewright.compiler.index import Index, product, symbol

SIZES = (1, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 17, 24, 33, 50, 67)
DTYPES = (*["f32"] * 6, "f64", "f16", "bf16", "i8", "i16", "i32", "i64")
WIDER = {"f16": "f32", "bf16": "f32", "i8": "i32", "i16": "i32"}
MOST_ELEMENTS = 30_000
AXES = "ijklmnopqr"


def elements(shape):
    return product(map(Index.of, shape)).evaluate([9, 9])


class RandomProgram(Function):
    """Each step makes a new value from `x`, or gives None if it does not apply to it."""

    def __init__(self, random):
        super().__init__()
        self.random, self.values = random, []
        shape = self.shape(random.choice([1, 2, 2, 2, 3, 3, 4, 4, 5]))
        dynamic = random.sample(range(len(shape)), min(len(shape), random.choice([0, 0, 1, 2])))
        for number, dim in enumerate(sorted(dynamic)):
            shape[dim] = symbol(number)
        if random.random() < 0.15:
            self.source = self.in_place(random.choice(DTYPES), shape)
            return
        steps = [self.contract] * 4 + [self.binary] * 2
        steps += [self.einsum, self.unary, self.reduce, self.softmax, self.centre, self.iota]
        steps += [self.permute, self.merge, self.split, self.padded, self.cut, self.paste]
        steps += [self.join, self.broadcast]
        self.values.append(self.argument(random.choice(DTYPES), shape))
        for _ in range(random.randint(1, 6)):
            while (value := random.choice(steps)(self.values[-1])) is None:
                pass
            if elements(value.shape) <= MOST_ELEMENTS:
                self.values.append(value)
        others = random.sample(self.values, random.random() < 0.25)
        self.source = self.text(self.values[-1], *others)

    def constant_args(self):
        static = [
            place
            for place, x in enumerate(self.arguments)
            if x.container == "tensor" and "?" not in x.type
        ]
        return self.random.choice([[], static, [x for x in static if x], static[-1:]])

    def shape(self, rank):
        while elements(shape := self.random.choices(SIZES, k=rank)) > MOST_ELEMENTS // 4:
            pass
        return shape

    def start(self, dtype, shape):
        if self.random.random() < 0.3:
            return self.argument(dtype, shape)
        return self.filled(self.random.choice([0, 0, 2]), dtype, shape)

    def in_place(self, dtype, shape):
        """Ops on memrefs, which overwrite values that later or earlier ops read."""
        random, axes = self.random, AXES[: len(shape)]
        buffers = [self.argument(dtype, shape, "memref") for _ in range(3)]
        for _ in range(random.randint(1, 4)):
            first, second, output = random.sample(buffers, 3)
            add, multiply = (arithmetic(op, dtype) for op in ("add", "mul"))
            if random.random() < 0.4:
                weights = self.argument(dtype, [first.shape[-1]] * 2, "memref")
                body = f"%p = {multiply} %a, %b : {dtype}\n%r = {add} %out, %p : {dtype}"
                einsum = f"{axes[:-1]}z,z{axes[-1]}->{axes}"
                self.generic(einsum, [first, weights], output, body)
            elif random.random() < 0.3:
                self.named("copy", [first], output)
            else:
                inputs = [first, random.choice([second, output])]
                if len(shape) > 1 and random.random() < 0.3:
                    *inputs, output = (self.collapse(x, 0) for x in (*inputs, output))
                self.named(random.choice(["add", "sub", "max"]), inputs, output)
        return self.text()

    def contract(self, x):
        random = self.random
        forms = {name: re.split(",|->", form[1])[0] for name, form in REDUCING_OPS.items()}
        names = [
            name
            for name, first in forms.items()
            if len(first) == len(x.shape)
            and (name not in table.QUANTIZED or x.dtype == "i8")
            and ("unsigned" not in name or not is_float(x.dtype))
        ]
        if not names:
            return None
        name = random.choice([*names, *(name for name in names if "pooling" not in name)])
        loops = REDUCING_OPS[name][0]
        extents = dict(zip(loops, self.shape(len(loops)), strict=True))
        extents |= zip(forms[name], x.shape, strict=True)
        strides, dilations = [], []
        for axis in (axis for axis in "dhw" if axis.upper() in loops):
            is_plain = name in ("conv_1d", "conv_2d", "conv_3d")
            stride, dilation = (1, 1) if is_plain else random.choices([1, 1, 2, 3], k=2)
            taps = random.choice([1, 2, 3, 3])
            taps = 1 if (taps - 1) * dilation >= (extents[axis].constant or 9) else taps
            extents[axis] = (extents[axis] - (taps - 1) * dilation - 1) // stride + 1
            extents[axis.upper()] = taps
            strides, dilations = (
                ([], []) if is_plain else ([*strides, stride], [*dilations, dilation])
            )
        if elements(extents.values()) > 100 * MOST_ELEMENTS:
            return None
        is_widened = name in table.QUANTIZED or random.random() < 0.6
        dtype = WIDER.get(x.dtype, x.dtype) if is_widened else x.dtype
        return self.reducing_op(
            name, x, extents, lambda shape: self.start(dtype, shape), strides, dilations
        )

    def einsum(self, x):
        random, axes = self.random, AXES[: len(x.shape)]
        extents = dict(zip(axes, x.shape, strict=True)) | {"z": random.choice(SIZES)}
        second = [axis for axis in extents if random.random() < 0.6 or axis == "z"]
        result = [axis for axis in extents if random.random() < 0.7]
        random.shuffle(second)
        random.shuffle(result)
        add, multiply = (arithmetic(op, x.dtype) for op in ("add", "mul"))
        return self.generic(
            f"{axes},{''.join(second)}->{''.join(result)}",
            [x, self.argument(x.dtype, map(extents.get, second))],
            self.start(x.dtype, [extents[axis] for axis in result]),
            f"%p = {multiply} %a, %b : {x.dtype}\n%r = {add} %p, %out : {x.dtype}",
        )

    def unary(self, x):
        floats, integers = ["math.tanh", "math.erf", "math.absf", "arith.negf"], ["math.absi"]
        op = self.random.choice(floats if is_float(x.dtype) else integers)
        return self.map(f"%r = {op} %a : {x.dtype}", x)

    def binary(self, x):
        """With an earlier value, as in a residual connection, or with a broadcast argument."""
        random, axes = self.random, AXES[: len(x.shape)]
        ops = [arithmetic(op, x.dtype) for op in ("add", "sub", "mul")]
        op = random.choice([*ops, "arith.maximumf" if is_float(x.dtype) else "arith.minsi"])
        body = f"%r = {op} %a, %b : {x.dtype}"
        if random.random() < 0.4:
            alike = [y for y in self.values if (y.dtype, y.shape) == (x.dtype, x.shape)]
            return self.map(body, x, random.choice(alike))
        kept = [dim for dim in range(len(axes)) if random.random() < 0.5]
        other = self.argument(x.dtype, [x.shape[dim] for dim in kept])
        einsum = f"{axes},{''.join(axes[dim] for dim in kept)}->{axes}"
        return self.generic(einsum, [x, other], self.empty(x.dtype, x.shape), body)

    def iota(self, x):
        if not x.shape:
            return None
        cast = "arith.sitofp" if is_float(x.dtype) else "arith.trunci"
        body = f"""%i = linalg.index {self.dim(x)} : index
          %n = arith.index_cast %i : index to i64
          %c = {f"{cast} %n : i64 to" if x.dtype != "i64" else "arith.addi %n, %n :"} {x.dtype}
          %r = {arithmetic("sub", x.dtype)} %a, %c : {x.dtype}"""
        return self.map(body, x)

    def reduce(self, x, dims=None):
        dims = dims or [dim for dim in range(len(x.shape)) if self.random.random() < 0.5]
        if not dims:
            return None
        others = ["arith.maximumf"] if is_float(x.dtype) else ["arith.maxsi", "arith.xori"]
        op = self.random.choice([arithmetic("add", x.dtype), *others])
        output = self.start(x.dtype, [n for dim, n in enumerate(x.shape) if dim not in dims])
        return self.named(f"reduce {{ {op} }}", [x], output, f"dimensions = {dims}")

    def centre(self, x):
        """A reduction whose result meets its own input again, as in a norm."""
        if not x.shape:
            return None
        dim, axes = self.dim(x), AXES[: len(x.shape)]
        return self.generic(
            f"{axes},{axes.replace(axes[dim], '')}->{axes}",
            [x, self.reduce(x, [dim])],
            self.empty(x.dtype, x.shape),
            f"%r = {arithmetic('sub', x.dtype)} %a, %b : {x.dtype}",
        )

    def softmax(self, x):
        if not x.shape or not is_float(x.dtype):
            return None
        dim = self.random.choice([self.dim(x), len(x.shape) - 1])
        return self.named(f"softmax dimension({dim})", [x], self.empty(x.dtype, x.shape))

    def permute(self, x):
        order = self.random.sample(range(len(x.shape)), len(x.shape))
        return self.transpose(x, order) if len(order) > 1 else None

    def merge(self, x):
        rank = len(x.shape)
        return self.collapse(x, self.random.randrange(rank - 1)) if rank > 1 else None

    def split(self, x):
        if not 0 < len(x.shape) < 6:
            return None
        dim = self.dim(x)
        factors = [n for n in range(1, 18) if x.shape[dim].exact_quotient(n) is not None]
        return self.expand(x, dim, self.random.choice(factors))

    def padded(self, x):
        low, high = (self.random.choices([0, 0, 1, 2], k=len(x.shape)) for _ in range(2))
        return self.pad(x, low, high, self.random.choice([0, 0, -1])) if x.shape else None

    def cut(self, x):
        offsets = [self.random.randrange((size.constant or 1) // 2 + 1) for size in x.shape]
        strides = self.random.choices([1, 1, 2, 3], k=len(x.shape))
        sizes = [(n - at).ceil_div(by) for n, at, by in zip(x.shape, offsets, strides, strict=True)]
        return self.slice(x, offsets, sizes, strides) if x.shape else None

    def paste(self, x):
        offsets, strides = (self.random.choices([1, 1, 2], k=len(x.shape)) for _ in range(2))
        shape = [n * by + at for n, at, by in zip(x.shape, offsets, strides, strict=True)]
        if not x.shape or elements(shape) > MOST_ELEMENTS:
            return None
        return self.insert(x, self.start(x.dtype, shape), offsets, strides)

    def join(self, x):
        if not x.shape:
            return None
        dim, length = self.dim(x), self.random.choice(SIZES[:10])
        other = self.argument(x.dtype, (*x.shape[:dim], length, *x.shape[dim + 1 :]))
        return self.concat(self.random.sample([x, x, other], self.random.choice([2, 3])), dim)

    def broadcast(self, x):
        dim = self.random.randint(0, len(x.shape))
        output = self.empty(x.dtype, (*x.shape[:dim], *self.shape(1), *x.shape[dim:]))
        return self.named("broadcast", [x], output, f"dimensions = [{dim}]") if dim < 5 else None

    def dim(self, x):
        return self.random.randrange(len(x.shape))
