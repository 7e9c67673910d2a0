"""MLIR for a contraction written in NumPy's einsum notation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from tilewright.compiler.dtypes import is_float
from tilewright.compiler.errors import InputError

_ACCUMULATORS = {"f16": "f32", "bf16": "f32", "i8": "i32", "i16": "i32"}


@dataclass(frozen=True)
class Einsum:
    inputs: tuple[str, ...]
    output: str

    @staticmethod
    def parse(text: str) -> "Einsum":
        parts = re.fullmatch(r"([a-zA-Z]+(?:,[a-zA-Z]+)*)->([a-zA-Z]*)", re.sub(r"\s", "", text))
        if parts is None:
            raise InputError(
                f"{text!r} is not an einsum: write one letter for each dimension, and the output"
                ' after an arrow, as in "mk,kn->mn"'
            )
        for index in parts[2]:
            if index not in parts[1] or parts[2].count(index) > 1:
                raise InputError(
                    f"the index `{index}` of {text!r} must be in an input, and once in the output"
                )
        return Einsum(tuple(parts[1].split(",")), parts[2])

    @property
    def indices(self) -> tuple[str, ...]:
        """Those of the output, then those that are summed."""
        return tuple(dict.fromkeys(self.output + "".join(self.inputs)))

    def function_name(self, prefix: str, dtype: str, sizes: Mapping[str, int]) -> str:
        return "_".join([prefix, dtype, *(f"{index}{sizes[index]}" for index in self.indices)])

    def mlir(self, name: str, dtype: str, sizes: Mapping[str, int]) -> str:
        """Narrow floats are summed in f32 and rounded once. Narrow integers give i32."""
        wide = _ACCUMULATORS.get(dtype, dtype)

        def tensor(indices: str, element: str) -> str:
            return f"tensor<{''.join(f'{sizes[index]}x' for index in indices)}{element}>"

        operands = {f"%in{n}": tensor(indices, dtype) for n, indices in enumerate(self.inputs)}
        sums = tensor(self.output, wide)
        result = tensor(self.output, dtype) if is_float(dtype) else sums
        lines = [
            f"%zero = arith.constant {'0.0' if is_float(dtype) else '0'} : {wide}",
            f"%empty = tensor.empty() : {sums}",
            f"%start = linalg.fill ins(%zero : {wide}) outs(%empty : {sums}) -> {sums}",
            *_generic(
                "%sums",
                loops={i: "parallel" if i in self.output else "reduction" for i in self.indices},
                subscripts=(*self.inputs, self.output),
                ins=operands,
                outs=("%start", sums),
                body=_multiply_add(len(operands), dtype, wide),
            ),
        ]
        if result != sums:
            lines.append(f"%narrow = tensor.empty() : {result}")
            lines += _generic(
                "%rounded",
                loops=dict.fromkeys(self.output, "parallel"),
                subscripts=(self.output, self.output),
                ins={"%sums": sums},
                outs=("%narrow", result),
                body=_round(wide, dtype),
            )
        lines.append(f"return {'%sums' if result == sums else '%rounded'} : {result}")
        arguments = ", ".join(f"{value}: {kind}" for value, kind in operands.items())
        body = "".join(f"  {line}\n" for line in lines)
        return f"func.func @{name}({arguments}) -> {result} {{\n{body}}}\n"


def _generic(
    value: str,
    *,
    loops: Mapping[str, str],
    subscripts: tuple[str, ...],
    ins: Mapping[str, str],
    outs: tuple[str, str],
    body: list[str],
) -> list[str]:
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(s)})>" for s in subscripts)
    iterators = ", ".join(f'"{kind}"' for kind in loops.values())
    return [
        f"{value} = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}",
        f"    ins({', '.join(ins)} : {', '.join(ins.values())}) outs({outs[0]} : {outs[1]}) {{",
        *body,
        f"}} -> {outs[1]}",
    ]


def _multiply_add(count: int, dtype: str, wide: str) -> list[str]:
    extend, multiply, add = (
        ("extf", "mulf", "addf") if is_float(dtype) else ("extsi", "muli", "addi")
    )
    factors = [f"%x{n}" for n in range(count)]
    lines = [f"^bb0({''.join(f'{factor}: {dtype}, ' for factor in factors)}%sum: {wide}):"]
    if wide != dtype:
        lines += [f"  {x}_wide = arith.{extend} {x} : {dtype} to {wide}" for x in factors]
        factors = [f"{factor}_wide" for factor in factors]
    term = factors[0]
    for n, factor in enumerate(factors[1:]):
        lines.append(f"  %product{n} = arith.{multiply} {term}, {factor} : {wide}")
        term = f"%product{n}"
    return [
        *lines,
        f"  %next = arith.{add} %sum, {term} : {wide}",
        f"  linalg.yield %next : {wide}",
    ]


def _round(wide: str, dtype: str) -> list[str]:
    return [
        f"^bb0(%exact: {wide}, %unused: {dtype}):",
        f"  %nearest = arith.truncf %exact : {wide} to {dtype}",
        f"  linalg.yield %nearest : {dtype}",
    ]
