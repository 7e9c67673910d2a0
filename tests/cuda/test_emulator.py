"""The emulator runs what a GPU runs, and notices what a GPU would punish."""

import numpy as np
import pytest

from tests.cuda.emulator import Emulated, KernelFault
from tilewright.compiler.cuda.printer import prelude
from tilewright.compiler.index import Index
from tilewright.compiler.records import Launch

KERNELS = """
#define PARAMETERS int* status, float* x, long long n
extern "C" __global__ __launch_bounds__(64) void reverse(PARAMETERS) {
  __shared__ float first[64];
  extern __shared__ __align__(16) float second[];
  first[threadIdx.x] = x[blockIdx.x * 64 + threadIdx.x];
  second[threadIdx.x] = threadIdx.x;
  if (n) __syncthreads();
  x[blockIdx.x * 64 + threadIdx.x] = first[63 - threadIdx.x] + second[63 - threadIdx.x];
}
extern "C" __global__ void __launch_bounds__(64) sum(PARAMETERS) {
  float total = threadIdx.x;
  if (threadIdx.x >= n) return;
  for (int offset = 16; offset; offset /= 2) total += tw::shuffle_xor(total, offset);
  if (threadIdx.x % 32 == 0) atomicAdd(x, total);
}
extern "C" __global__ void wide(PARAMETERS) { tw::store<16>(x + n, tw::load<4, 16>(x + 4)); }
extern "C" __global__ void narrow(PARAMETERS) { x[0] = ((const float4*)(x + n))[0].y; }
extern "C" __global__ void stuck(PARAMETERS) { threadIdx.x ? __syncwarp() : __syncthreads(); }
"""


@pytest.fixture(scope="module")
def run():
    emulated = Emulated(prelude() + KERNELS)

    def run(symbol, n, blocks=2, shared_bytes=256):
        x = np.arange(128, dtype=np.float32)
        emulated.run([Launch(symbol, Index.of(blocks), 64, shared_bytes)], [x], [n])
        return x

    return run


def test_a_barrier_orders_shared_memory(run):
    expected = np.arange(128).reshape(2, 64)[:, ::-1] + np.arange(64)[::-1]
    assert (run("reverse", 1) == expected.ravel()).all()
    assert np.isnan(run("reverse", 0)).sum() == 64


def test_shuffles_and_atomics(run):
    assert run("sum", 64, blocks=3)[0] == 3 * sum(range(64))
    assert run("sum", 64, blocks=0)[0] == 0


@pytest.mark.parametrize(
    ("symbol", "n", "shared_bytes", "message"),
    [
        ("wide", 2, 0, "misaligned"),
        ("narrow", 1, 0, "misaligned"),
        ("wide", 128, 0, "outside buffer 0"),
        ("sum", 40, 0, "lacks some lanes"),
        ("stuck", 0, 0, "for ever"),
        ("reverse", 1, 128, "beyond shared memory"),
        ("reverse", 1, 1 << 20, "limits"),
    ],
)
def test_faults_are_reported_and_leave_the_emulator_usable(run, symbol, n, shared_bytes, message):
    with pytest.raises(KernelFault, match=message):
        run(symbol, n, shared_bytes=shared_bytes)
    assert run("wide", 8)[8:12].tolist() == [4, 5, 6, 7]
