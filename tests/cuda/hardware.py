"""Running a binary on the real GPU. Tests that do so are marked `gpu`."""

import numpy as np

from tilewright.orchestrator.measure.memory import GUARD_BYTES, NAN_BYTE, as_bytes


def run_on_gpu(binary, arrays, sizes=()):
    """Bind, then call. `arrays` are all the operands, and are updated. Returns the status."""
    from tilewright.orchestrator.measure.gpu.device import Gpu
    from tilewright.orchestrator.measure.gpu.launcher import GpuCode

    gpu, guard = Gpu(), np.full(GUARD_BYTES, NAN_BYTE, np.uint8)
    areas = (binary.scratch_bytes, binary.prepared_bytes)
    contents = [as_bytes(array) for array in arrays]
    contents += [np.full(area.evaluate(sizes), NAN_BYTE, np.uint8) for area in areas]
    blocks = [gpu.upload(np.concatenate([guard, content, guard])) for content in contents]
    arguments = gpu.status, [block.address + GUARD_BYTES for block in blocks], sizes
    code = GpuCode(binary)
    status = gpu.run(code.entry(*arguments, at_bind=True)) or gpu.run(code.entry(*arguments))

    for position, block in enumerate(blocks):
        whole = gpu.download(block.address, block.size)
        before, content, after = np.split(whole, [GUARD_BYTES, block.size - GUARD_BYTES])
        assert (before == guard).all() and (after == guard).all(), f"overran buffer {position}"
        if position < len(arrays) and not np.array_equal(content, contents[position]):
            array = arrays[position]
            array[...] = content.view(array.dtype).reshape(array.shape)
    return status
