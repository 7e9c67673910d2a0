"""The most that Tilewright takes on, far above what real models need: see docs/limits.md."""

MLIR_FILE_BYTES = 1 << 30
TABLE_FILE_BYTES = 8 << 20  # a campaign file, or a CSV file of shapes
TEMPLATE_BYTES = 8 << 20  # as a file, and again once rendered
TEMPLATE_STEPS = 1_000_000  # calls and turns of loops, to render one
NESTING = 64  # of regions, brackets and parentheses
OPS = 200_000  # in one file
RANK = 32
VECTOR_ELEMENTS = 1 << 14
DIVISIONS = 8  # `mod`, `floordiv` and `ceildiv`, one inside another
TENSOR_BYTES = 1 << 38
CONSTANT_BYTES = 1 << 31  # of one constant, written out
SIZE_SETS = 1024  # combinations of `sizes` for one function
PROGRAMS = 100_000  # files and einsum shapes in one campaign
# To generate a variant's loops. A count, so that it is refused on every machine or on none.
ISL_OPERATIONS = 20_000_000


def format_bytes(count: float) -> str:
    for power, unit in reversed(list(enumerate(("KiB", "MiB", "GiB", "TiB"), start=1))):
        if count >= 1024**power:
            return f"{count / 1024**power:.4g} {unit}"
    return f"{count:.0f} bytes"
