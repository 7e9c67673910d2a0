"""What xDSL lacks in the memref dialect."""

from xdsl.dialects import memref

from tilewright.compiler.dialects._extend import extended

DIALECT = extended(memref.MemRef)
