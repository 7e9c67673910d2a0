"""What xDSL lacks in the affine dialect."""

from xdsl.dialects import affine

from tilewright.compiler.dialects._extend import extended

DIALECT = extended(affine.Affine)
