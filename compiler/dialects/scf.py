"""What xDSL lacks in the scf dialect."""

from xdsl.dialects import scf

from tilewright.compiler.dialects._extend import extended

DIALECT = extended(scf.Scf)
