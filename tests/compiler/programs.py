"""Writes linalg programs as text, op by op, with shapes that may be dynamic."""

import re
from dataclasses import dataclass

from tilewright.compiler.dialects.linalg import table
from tilewright.compiler.dtypes import is_float
from tilewright.compiler.index import Index, product

# Every named op that reduces, as its loops and an einsum over them.
REDUCING_OPS = (
    table.CONTRACTIONS
    | {name: table.CONTRACTIONS[plain] for name, plain in table.QUANTIZED.items()}
    | {
        f"pooling_{layout}_{kind}": form
        for layout, form in table.POOLING_LAYOUTS.items()
        for kind in table.POOLING_KINDS
    }
)


@dataclass(frozen=True)
class Value:
    name: str
    dtype: str
    shape: tuple
    container: str = "tensor"

    @property
    def type(self):
        dims = "".join(f"{'?' if size.constant is None else size}x" for size in self.shape)
        return f"{self.container}<{dims}{self.dtype}>" if self.container else self.dtype


def typed(*values):
    return f"{', '.join(x.name for x in values)} : {', '.join(x.type for x in values)}"


def arithmetic(op, dtype):
    return f"arith.{op}{'f' if is_float(dtype) else 'i'}"


class Function:
    """Every size symbol must be a whole dimension of the first argument."""

    def __init__(self):
        self.arguments, self.lines = [], []

    def text(self, *results):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.arguments)
        head = f"func.func @f({arguments}) -> ({', '.join(x.type for x in results)}) {{"
        return "\n".join([head, *self.lines, f"return {typed(*results) if results else ''}", "}"])

    def argument(self, dtype, shape, container="tensor"):
        name = f"%arg{len(self.arguments)}"
        self.arguments.append(Value(name, dtype, tuple(map(Index.of, shape)), container))
        return self.arguments[-1]

    def emit(self, text, dtype, shape=(), container="tensor"):
        """The result of the op `text`, in which TYPE stands for that result's type."""
        value = Value(f"%v{len(self.lines)}", dtype, tuple(map(Index.of, shape)), container)
        self.lines.append(f"{value.name} = {text.replace('TYPE', value.type)}")
        return value

    def scalar(self, number, dtype):
        literal = float(number) if is_float(dtype) else int(number)
        return self.emit(f"arith.constant {literal} : TYPE", dtype, container="")

    def size(self, size):
        """A number, or the name of a value that holds the size."""
        size, first = Index.of(size), self.arguments[0]
        if size.constant is not None:
            return str(size)
        symbols = sorted(size.variables, key=str)
        places = [self.scalar(first.shape.index(Index.of(x)), "index").name for x in symbols]
        dims = [
            self.emit(f"{first.container}.dim {first.name}, {x} : {first.type}", "index").name
            for x in places
        ]
        formula = re.sub(r"([-+*])", r" \1 ", str(size)).replace("//", " floordiv ")
        map_ = f"affine_map<()[{', '.join(map(str, symbols))}] -> ({formula})>"
        return self.emit(f"affine.apply {map_}()[{', '.join(dims)}]", "index").name

    def sizes(self, sizes):
        return f"[{', '.join(map(self.size, sizes))}]"

    def empty(self, dtype, shape):
        dynamic = [self.size(size) for size in shape if Index.of(size).constant is None]
        return self.emit(f"tensor.empty({', '.join(dynamic)}) : TYPE", dtype, shape)

    def filled(self, number, dtype, shape):
        return self.named("fill", [self.scalar(number, dtype)], self.empty(dtype, shape))

    def named(self, op, inputs, output, tail="-> TYPE"):
        text = f"linalg.{op} ins({typed(*inputs)}) outs({typed(output)}) "
        if output.container == "memref":
            self.lines.append(text + tail.removesuffix("-> TYPE"))
            return output
        return self.emit(text + tail, output.dtype, output.shape)

    def generic(self, subscripts, inputs, output, body):
        """`subscripts` is an einsum. The body has `%a`, `%b`, ... and `%out`, and defines `%r`."""
        rows = subscripts.replace("->", ",").split(",")
        loops = sorted(set("".join(rows)))
        maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(x)})>" for x in rows)
        kinds = ", ".join('"parallel"' if x in rows[-1] else '"reduction"' for x in loops)
        names = "".join(f"%{name}: {x.dtype}, " for name, x in zip("abcd", inputs, strict=False))
        region = f"^bb0({names}%out: {output.dtype}):\n{body}\nlinalg.yield %r : {output.dtype}"
        op = f"generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
        return self.named(op, inputs, output, f"{{\n{region}\n}} -> TYPE")

    def map(self, body, *inputs, dtype=None):
        axes = "ijklmnopqr"[: len(inputs[0].shape)]
        output = self.empty(dtype or inputs[0].dtype, inputs[0].shape)
        return self.generic(f"{','.join([axes] * len(inputs))}->{axes}", inputs, output, body)

    def reducing_op(self, name, first, extents, output, strides=(), dilations=()):
        """A named contraction, convolution or pooling. `output(shape)` gives its `outs`."""
        _, second, result = re.split(",|->", REDUCING_OPS[name][1])
        inputs = [first, self.argument(first.dtype, map(extents.get, second), first.container)]
        if name in table.QUANTIZED:
            inputs += [self.scalar(3, "i32"), self.scalar(-2, "i32")]
        if strides:
            kind = f"tensor<{len(strides)}xi64>"
            name += f" {{strides = dense<{list(strides)}> : {kind}, "
            name += f"dilations = dense<{list(dilations)}> : {kind}}}"
        return self.named(name, inputs, output([extents[axis] for axis in result]))

    def transpose(self, x, order):
        output = self.empty(x.dtype, [x.shape[dim] for dim in order])
        return self.named("transpose", [x], output, f"permutation = {list(order)}")

    def collapse(self, x, dim):
        shape = (*x.shape[:dim], product(x.shape[dim : dim + 2]), *x.shape[dim + 2 :])
        text = f"{x.container}.collapse_shape {x.name} {_pairing(len(shape), dim)} : {x.type}"
        return self.emit(f"{text} into TYPE", x.dtype, shape, x.container)

    def expand(self, x, dim, inner):
        shape = (*x.shape[:dim], x.shape[dim] // inner, inner, *x.shape[dim + 1 :])
        text = f"{x.container}.expand_shape {x.name} {_pairing(len(x.shape), dim)}"
        text += f" output_shape {self.sizes(shape)} : {x.type} into TYPE"
        return self.emit(text, x.dtype, shape, x.container)

    def pad(self, x, low, high, number):
        counters = ", ".join(f"%i{dim}: index" for dim in range(len(x.shape)))
        region = f"^bb0({counters}):\ntensor.yield {typed(self.scalar(number, x.dtype))}"
        text = f"tensor.pad {x.name} low{low} high{high} {{\n{region}\n}} : {x.type} to TYPE"
        return self.emit(text, x.dtype, map(sum, zip(low, x.shape, high, strict=True)))

    def slice(self, x, offsets, sizes, strides):
        part = " ".join(map(self.sizes, (offsets, sizes, strides)))
        return self.emit(f"tensor.extract_slice {x.name}{part} : {x.type} to TYPE", x.dtype, sizes)

    def insert(self, x, whole, offsets, strides):
        part = " ".join(map(self.sizes, (offsets, x.shape, strides)))
        text = f"tensor.insert_slice {x.name} into {whole.name}{part} : {x.type} into TYPE"
        return self.emit(text, x.dtype, whole.shape)

    def concat(self, parts, dim):
        shape = list(parts[0].shape)
        shape[dim] = sum(x.shape[dim] for x in parts)
        names, types = typed(*parts).split(" : ")
        text = f"tensor.concat dim({dim}) {names} : ({types}) -> TYPE"
        return self.emit(text, parts[0].dtype, shape)


def _pairing(count, dim):
    return [[at] if at < dim else [at, at + 1] if at == dim else [at + 1] for at in range(count)]
