"""Small records to store."""

from tilewright.compiler.index import Index
from tilewright.compiler.records import Array, Kernel, Operand, Point, Target, Template, Variant
from tilewright.compiler.schedule import Reorder, Tile
from tilewright.db.records import Device, Outcome, Status

OPERAND = Operand(Array("f32", (Index.parse("s0"), Index.of(8))), "output")
KERNEL = Kernel("mm", "func.func @kernel", (OPERAND,), (4,), "matmul", 2 * 10**9, {"a": [["8"]]})
TARGET = Target("x86_64-unknown-linux-gnu", "haswell", "", 32, 16, 32768, 262144, 2)
DEVICE = Device("cpu", "Example CPU", "+avx2", 2)
TASK = (KERNEL, TARGET, DEVICE)
TEMPLATE = Template("matmul_f32_f32_f32", "{% include 'x' %}", (("x", "text"),))
CRASH = Outcome(Status.CRASHED, log="SIGSEGV in vector<int>")


def variant(size, kernel=KERNEL, target=TARGET):
    schedule = (Tile(0, "m", size, "m.block"), Reorder(0, ("m.block", "m")))
    knobs = (("size", size), ("order", "mn"))
    template = TEMPLATE if size % 2 else None
    return Variant(kernel.id, target.id, template, knobs, schedule, Point("tiled", knobs))


def ok(*samples):
    return Outcome(Status.OK, samples)


def start(store, campaign="c", task=TASK, **options):
    run = store.start_run(campaign, {})
    store.add_kernel(run, *task, **options)
    return run
