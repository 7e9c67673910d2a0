"""Makes every Python process compile CUDA C for the stand-in driver."""

from tests.cuda import stand_in
from tilewright.compiler.cuda import nvrtc

nvrtc.cubin = stand_in.cubin
