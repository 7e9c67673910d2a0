"""What xDSL lacks in the math dialect."""

from xdsl.dialects import math

from tilewright.compiler.dialects._extend import extended

DIALECT = extended(math.Math)
