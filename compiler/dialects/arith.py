"""What xDSL lacks in the arith dialect."""

from xdsl.dialects import arith

from tilewright.compiler.dialects._extend import extended

DIALECT = extended(arith.Arith)
