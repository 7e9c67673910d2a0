"""Rewrites each `asm volatile` as C++ that calls the headers beside this file."""

import re
from pathlib import Path

_STRING = r'"(?:[^"\\]|\\.)*"'
_STATEMENT = re.compile(rf'\basm volatile\(((?:\s*{_STRING})+)((?:{_STRING}|[^";])*)\);')
_OPERAND = re.compile(r'"([=+]?)([a-z])"\s*(?=\()')
_REGISTERS = {"h": "unsigned short", "r": "unsigned", "l": "unsigned long long", "f": "float"}
_REGISTERS |= {"n": "int", "d": "double"}

# In these patterns, X is an operand, V a list in braces, and a space any spaces.
_TMA = r"cp.async.bulk.tensor.\dd"
_TMA_LOAD = rf"{_TMA}.shared::cluster.global.mbarrier::complete_tx::bytes"
_WGMMA = r"wgmma.mma_async.sync.aligned.m64n(\d+)"
_MMA = "mma.sync.aligned.m16n8"
_MMA_CALL = "mma<emu::{0}>({1:&}, {2}, {3}, {4})"
_WGMMA_CALL = "wgmma<emu::{1}, {0}>({2:&}, {{{3}, 0}}, {{{4}, 0}}, {5})"
_INSTRUCTIONS = {
    "barriers.h": {
        r".reg .pred X": "bool {0}",
        r".reg .b32 X": "unsigned {0}",
        r"setp.eq.[bu]32 X, X, X": "{0} = {1} == {2}",
        r"setp.ne.[bu]32 X, X, X": "{0} = {1} != {2}",
        r"setp.lt.u32 X, X, X": "{0} = {1} < {2}",
        r"bra X": "goto {0}",
        r"mapa.shared::cluster.u32 X, X, X": "{0} = in_block({1}, {2})",
        r"bar.sync X, X": "wait(named_barrier({0}, {1}))",
        r"bar.arrive X, X": "arrive(named_barrier({0}, {1}))",
        r"barrier.cluster.arrive(?:.relaxed)?.aligned": "converge(), cluster_arrive()",
        r"barrier.cluster.wait.aligned": "cluster_wait()",
        r"mbarrier.init.shared::cta.b64 \[X\], X": "mbarrier_init({0}, {1})",
        r"mbarrier.arrive.shared::(?:cta|cluster).b64 _, \[X\]": "Mbarrier::at({0}).update(1, 0)",
        r"mbarrier.arrive.expect_tx.shared::cta.b64 _, \[X\], X": (
            "Mbarrier::at({0}).update(1, {1})"
        ),
        r"mbarrier.try_wait.parity.shared::cta.b64 X, \[X\], X": (
            "{0} = mbarrier_try_wait({1}, {2})"
        ),
        r"setmaxnreg.dec.sync.aligned.u32 X": "set_registers({0}, false)",
        r"setmaxnreg.inc.sync.aligned.u32 X": "set_registers({0}, true)",
        # Here, every write is seen at once.
        r"fence.(?:mbarrier_init.release.cluster|proxy.async.shared::cta)": "",
        r"prefetch.tensormap \[X\]": "",
    },
    "copies.h": {
        r"cp.async.cg.shared.global(?:.L2::128B)? \[X\], \[X\], 16, X": (
            "copy_async({0}, (void*){1}, 16, {2})"
        ),
        r"cp.async.commit_group": "fiber().copies.commit()",
        r"cp.async.wait_group X": "fiber().copies.finish_all_but({0})",
        rf"{_TMA_LOAD} \[X\], \[X, V\], \[X\]": "load_box({0}, Box((void*){1}, {2:int}), {3})",
        rf"{_TMA_LOAD}.multicast::cluster \[X\], \[X, V\], \[X\], X": (
            "multicast_box({0}, Box((void*){1}, {2:int}), {3}, {4})"
        ),
        rf"{_TMA}.global.shared::cta.bulk_group \[X, V\], \[X\]": (
            "store_box(Box((void*){0}, {1:int}), {2})"
        ),
        r"cp.async.bulk.commit_group": "fiber().stores.commit()",
        r"cp.async.bulk.wait_group(?:.read)? X": "fiber().stores.finish_all_but({0})",
    },
    "matrices.h": {
        r"ldmatrix.sync.aligned.m8n8.x[124].shared.b16 V, \[X\]": "load_matrices({0:&}, {1}, 0)",
        r"ldmatrix.sync.aligned.m8n8.x[124].trans.shared.b16 V, \[X\]": (
            "load_matrices({0:&}, {1}, 1)"
        ),
        rf"{_MMA}k16.row.col.f32.(b?f16).\1.f32 V, V, V, V": _MMA_CALL,
        rf"{_MMA}k8.row.col.f32.(tf32).tf32.f32 V, V, V, V": _MMA_CALL,
        rf"{_MMA}k32.row.col.s32.(s8).s8.s32 V, V, V, V": _MMA_CALL,
        rf"{_WGMMA}k16.f32.(b?f16).\2 V, X, X, X, 1, 1, X, X": (
            "wgmma<emu::{1}, {0}>({2:&}, {{{3}, {6}}}, {{{4}, {7}}}, {5})"
        ),
        rf"{_WGMMA}k8.f32.(tf32).tf32 V, X, X, X, 1, 1": _WGMMA_CALL,
        rf"{_WGMMA}k32.s32.(s8).s8 V, X, X, X": _WGMMA_CALL,
        r"wgmma.fence.sync.aligned": "converge(), fiber().has_fenced = true",
        r"wgmma.commit_group.sync.aligned": "fiber().products.commit()",
        r"wgmma.wait_group.sync.aligned X": "fiber().products.finish_all_but({0}), converge()",
    },
}


class _Operand(str):
    """A list can be formatted with a function to apply to each item, such as `&` or `int`."""

    def __format__(self, function):
        return re.sub(r"\w+", rf"{function}(\g<0>)", self) if function else str(self)


def translate(text):
    """The new text, and the lines that include what it needs."""
    headers = set()
    text = _STATEMENT.sub(lambda found: _statement(*found.groups(), headers), text)
    return text, "".join(f'#include "{Path(__file__).with_name(x)}"\n' for x in sorted(headers))


def _statement(strings, operands, headers):
    ptx = "".join(x[1:-1] for x in re.findall(_STRING, strings))
    ptx = re.sub(r"\\[nt]", " ", ptx).replace("%", "_").strip()
    if ptx.startswith("{"):
        ptx = ptx[1:-1]
    labels, lines = "", []
    for instruction in filter(str.strip, ptx.split(";")):
        parts = re.fullmatch(r"\s*(?:(\w+):\s)?\s*(?:@(!?\w+))?\s*(.*?)\s*", instruction)
        label, condition, action = parts.groups()
        labels += f"__label__ {label}; " if label else ""
        prefix = (f"{label}: " if label else "") + (f"if ({condition}) " if condition else "")
        lines.append(f"{prefix}{_instruction(action, headers)};")
    newlines = "\n" * (strings + operands).count("\n")  # so that g++ names the right lines
    body = f"{labels}using namespace emu; {' '.join(lines)}"
    return f"{{ {' '.join(_bindings(operands))} {{ {body} }} }}{newlines}"


def _bindings(operands):
    for number, found in enumerate(_OPERAND.finditer(operands)):
        is_output, kind = found.groups()
        value = _parenthesized(operands[found.end() :]).replace("\n", " ")
        if is_output:
            yield f"auto& _{number} = {value};"
        else:
            yield f"const auto _{number} = ({_REGISTERS[kind]}){value};"


def _parenthesized(text):
    depth = 0
    for end, character in enumerate(text, 1):
        depth += (character == "(") - (character == ")")
        if not depth:
            return text[:end]
    raise ValueError(f"unbalanced parentheses in {text}")


def _instruction(ptx, headers):
    for header, instructions in _INSTRUCTIONS.items():
        for pattern, call in instructions.items():
            spelled = pattern.replace("X", r"(\w+)").replace("V", r"(\{[^}]*\})")
            if found := re.fullmatch(spelled.replace(" ", r"\s*"), ptx):
                headers.add(header)
                return call.format(*map(_Operand, found.groups()))
    return f'fault("not emulated: {ptx.split()[0]}")'
