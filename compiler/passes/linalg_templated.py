"""`linalg-templated`: gives contractions the template functions that will implement them."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir.affine import AffineDimExpr
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from tilewright.compiler.dialects.linalg import StructuredOp, TemplateOp
from tilewright.compiler.frontend import dtype_of, error_at
from tilewright.compiler.graph import signature
from tilewright.compiler.graph.contraction import contraction_of
from tilewright.compiler.graph.read import read_graph
from tilewright.compiler.graph.rows import kernel_stages
from tilewright.compiler.llvm.targets import resolve_target
from tilewright.compiler.records import KnobValue, Target
from tilewright.compiler.templates.files import built_in_folder, find_templates
from tilewright.compiler.templates.forms import Signature, form_of_op, signatures_of_stage
from tilewright.compiler.templates.source import TemplateSource, surroundings

Sizes = tuple[int | None, ...]


def _to_stderr(remark: str) -> None:
    print(remark, file=sys.stderr)


@dataclass(frozen=True)
class LinalgTemplated(ModulePass):
    """Replaces each matmul by a `linalg.template` that refers to a clone of its template.

    Alone, it takes `<op>_<element types>.mlir` from `path` or else from the built-in folder, with
    its default knobs. While tuning, the variant has `chosen` a template and its `knobs`.
    """

    name = "linalg-templated"

    path: tuple[str, ...] = ()
    target: Target | None = None
    chosen: TemplateSource | None = None
    knobs: Mapping[str, KnobValue] = field(default_factory=dict)
    remark: Callable[[str], None] = _to_stderr

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = self.target or resolve_target("cpu")
        for function in signature.functions(op):
            for contraction, signatures, sizes in list(_contractions(function)):
                if found := self._find(contraction, signatures):
                    source, wanted = found
                    strict = signature.STRICT in function.attributes
                    values = surroundings(wanted, target, sizes, strict=strict)
                    knobs = self.knobs or _first_legal(source, values, contraction)
                    _attach(op, contraction, source.function(wanted, {**values, **knobs}))

    def _find(
        self, op: StructuredOp, signatures: list[Signature]
    ) -> tuple[TemplateSource, Signature] | None:
        if self.chosen:
            stem = self.chosen.template.name.partition(".")[0]
            return self.chosen, next((x for x in signatures if x.stem == stem), signatures[0])
        folders = [*map(Path, self.path), built_in_folder()]
        for wanted in signatures:
            for file in find_templates(wanted.stem, folders)[:1]:
                return TemplateSource(file.template, file.paths), wanted
        self.remark(
            str(error_at(op, f"remark: no template {signatures[0].stem}.mlir on the template path"))
        )
        return None


def _contractions(function: func.FuncOp) -> Iterator[tuple[StructuredOp, list[Signature], Sizes]]:
    """Each op that has no template yet, with the signatures that fit it and its m, n and k."""
    if signature.KERNEL in function.attributes and signature.OPAQUE not in function.attributes:
        for stage in kernel_stages(read_graph(function)).stages:
            op, view = stage.nests[0].op, contraction_of(stage)
            if view and isinstance(op, StructuredOp) and not isinstance(op, TemplateOp):
                yield op, signatures_of_stage(stage, view), view.static_sizes
        return
    for op in function.walk():
        if (
            isinstance(op, StructuredOp)
            and not isinstance(op, TemplateOp)
            and (form := form_of_op(op))
        ):
            loops = (*op.maps[2].results[-2:], op.maps[0].results[-1])
            sizes = tuple(
                op.static_extents[x.position] for x in loops if isinstance(x, AffineDimExpr)
            )
            yield op, [Signature(form, tuple(dtype_of(x.type) for x in op.operands))], sizes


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
    templated.location = op.location
    Rewriter.replace_op(op, templated)
