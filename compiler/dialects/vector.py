"""What xDSL lacks in the vector dialect."""

from xdsl.dialects import vector

from tilewright.compiler.dialects._extend import extended

DIALECT = extended(vector.Vector)
