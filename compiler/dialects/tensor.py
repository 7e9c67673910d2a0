"""What xDSL lacks in the tensor dialect."""

from xdsl.dialects import tensor

from tilewright.compiler.dialects._extend import extended

DIALECT = extended(tensor.Tensor)
