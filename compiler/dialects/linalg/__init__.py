"""The linalg dialect. Every op but `softmax` is a `StructuredOp`, with maps and a body."""

from xdsl.ir import Dialect

from tilewright.compiler.dialects.linalg.attributes import ATTRIBUTES
from tilewright.compiler.dialects.linalg.named import NAMED_OPS, NamedOp
from tilewright.compiler.dialects.linalg.softmax import SoftmaxOp
from tilewright.compiler.dialects.linalg.structured import (
    GenericOp,
    IndexOp,
    StructuredOp,
    TemplateOp,
    YieldOp,
)

__all__ = [
    "DIALECT",
    "NAMED_OPS",
    "GenericOp",
    "IndexOp",
    "NamedOp",
    "SoftmaxOp",
    "StructuredOp",
    "TemplateOp",
    "YieldOp",
]

DIALECT = Dialect(
    "linalg",
    [GenericOp, IndexOp, SoftmaxOp, TemplateOp, YieldOp, *NAMED_OPS.values()],
    list(ATTRIBUTES),
)
