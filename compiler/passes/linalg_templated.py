"""`linalg-templated`: gives contractions the template functions that will implement them."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeGuard

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from tilewright.compiler.dialects.linalg import StructuredOp, TemplateOp
from tilewright.compiler.frontend import dtype_of, error_at
from tilewright.compiler.graph import signature
from tilewright.compiler.graph.contraction import Contraction, contraction_of
from tilewright.compiler.graph.read import read_graph
from tilewright.compiler.graph.rows import kernel_stages
from tilewright.compiler.graph.stage import Stage
from tilewright.compiler.llvm.targets import resolve_target
from tilewright.compiler.records import KnobValue, Target
from tilewright.compiler.templates.files import built_in_folder, find_templates
from tilewright.compiler.templates.forms import FORM, Signature, form_of_op, signatures_of_stage
from tilewright.compiler.templates.source import TemplateSource, surroundings


@dataclass(frozen=True)
class _Site:
    """An op that could have a template. In a kernel, it is seen with what was fused into it."""

    op: StructuredOp
    signatures: Sequence[Signature]  # the closest first
    fused: tuple[Stage, Contraction] | None = None

    def sizes(self, source: TemplateSource) -> tuple[int | None, ...]:
        if self.fused:
            return source.sizes(*self.fused)
        a, _, c = (signature.type_shape(operand.type) for operand in self.op.operands)
        return *c[-2:], a[-1]


def _to_stderr(remark: str) -> None:
    print(f"remark: {remark}", file=sys.stderr)


@dataclass(frozen=True)
class LinalgTemplated(ModulePass):
    """Replaces each matmul by a `linalg.template` that refers to a clone of its template.

    Alone, it takes `<op>_<element types>.mlir` from `path` or else from the built-in folder, with
    its default knobs. While tuning, the variant has `chosen` a template and its `knobs`.
    """

    name = "linalg-templated"

    path: tuple[Path, ...] = ()
    target: Target | None = None
    chosen: TemplateSource | None = None
    knobs: Mapping[str, KnobValue] = field(default_factory=dict)
    remark: Callable[[str], None] = _to_stderr

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = self.target or resolve_target("cpu")
        for function in signature.functions(op):
            strict = signature.STRICT in function.attributes
            for site in list(_sites(function)):
                if found := self._find(site):
                    source, wanted = found
                    values = surroundings(wanted, target, site.sizes(source), strict=strict)
                    knobs = self.knobs or _first_legal(source, values, site.op)
                    _attach(op, site.op, source.function(wanted, {**values, **knobs}))

    def _find(self, site: _Site) -> tuple[TemplateSource, Signature] | None:
        closest = site.signatures[0]
        if self.chosen:
            stem = self.chosen.template.stem
            return self.chosen, next((x for x in site.signatures if x.stem == stem), closest)
        for folders in (self.path, [built_in_folder()]):
            for wanted in site.signatures:
                for file in find_templates(wanted.stem, folders):
                    return TemplateSource(file.template, file.paths), wanted
        message = f"no template {closest.stem}.mlir on the template path, so the op stays"
        self.remark(str(error_at(site.op, message)))
        return None


def _sites(function: func.FuncOp) -> Iterator[_Site]:
    if FORM in function.attributes:
        return  # a template may itself use linalg.matmul
    if signature.KERNEL in function.attributes and signature.OPAQUE not in function.attributes:
        for stage in kernel_stages(read_graph(function)).stages:
            op, view = stage.nests[0].op, contraction_of(stage)
            if view and _has_no_template(op):
                yield _Site(op, signatures_of_stage(stage, view), (stage, view))
        return
    for op in function.walk():
        if _has_no_template(op) and (form := form_of_op(op)):
            yield _Site(op, [Signature(form, tuple(dtype_of(x.type) for x in op.operands))])


def _has_no_template(op: Operation | None) -> TypeGuard[StructuredOp]:
    return isinstance(op, StructuredOp) and not isinstance(op, TemplateOp)


def _first_legal(
    source: TemplateSource, values: Mapping[str, object], op: StructuredOp
) -> Mapping[str, KnobValue]:
    for knobs in source.settings():
        if not source.violation({**values, **knobs}):
            return knobs
    reason = source.violation({**values, **next(source.settings())})
    raise error_at(op, f"no setting of the template's knobs is legal here: {reason}")


def _attach(module: ModuleOp, op: StructuredOp, template: func.FuncOp) -> None:
    clone = template.clone()
    name = signature.unused_name(module, f"{template.sym_name.data}_")
    clone.sym_name, clone.sym_visibility = StringAttr(name), StringAttr("private")
    module.body.block.add_op(clone)
    templated = TemplateOp(op.inputs, op.outputs, op.body.clone(), op.maps, op.iterators, name)
    templated.location, templated.attributes = op.location, dict(op.attributes)
    Rewriter.replace_op(op, templated)
