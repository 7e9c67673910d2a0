"""Tuned f32 matmuls against NumPy's OpenBLAS and PyTorch's MKL. Nobody packs ahead of the call."""

import re

from tests.benchmarks import method, report
from tests.benchmarks.commands import library

SHAPES = (
    "128x768x768",
    "128x3072x768",
    "128x768x3072",
    "16x2816x1024",
    "64x3136x256",
    "1x4096x4096",
    "512x512x512",
    "1024x1024x1024",
    "333x777x555",
)


def run(options):
    seconds = options.time or (10 if options.quick else 60)
    shapes = options.names or SHAPES[: 2 if options.quick else None]
    campaigns = {shape: write_campaign(options.folder, shape) for shape in shapes}
    method.use_threads(options.threads)
    table = report.Ratios("OpenBLAS", "MKL")
    for shape, campaign in campaigns.items():
        lib = library(campaign, options, seconds=seconds)
        (name,) = lib
        table.add(shape, _race(lib[name], *_sizes(shape), options))
    table.summarize()
    report.versions("numpy", "torch")


def write_campaign(folder, shape):
    m, n, k = _sizes(shape)
    path = folder / f"matmul_{shape}.toml"
    path.write_text(
        '[[kernel]]\neinsum = "mk,kn->mn"\ndtype = "f32"\n'
        f"shapes = [{{ m = {m}, n = {n}, k = {k} }}]\n"
    )
    return path


def _sizes(shape):
    if not re.fullmatch(r"\d+x\d+x\d+", shape):
        raise SystemExit(f"{shape!r} is not a shape: write MxNxK, as in {SHAPES[0]}")
    return tuple(map(int, shape.split("x")))


def _race(ours, m, n, k, options):
    import numpy as np
    import torch

    # All three read the same aligned memory, and none allocates its result.
    torch.manual_seed(0)
    tensors = ta, tb, tc = torch.randn(m, k), torch.randn(k, n), torch.empty(m, n)
    a, b, c = (tensor.numpy() for tensor in tensors)
    contenders = {
        "ours": lambda: ours(a, b, out=c),
        "OpenBLAS": lambda: np.matmul(a, b, out=c),
        "MKL": lambda: torch.mm(ta, tb, out=tc),
    }
    wanted = (a.astype(np.float64) @ b).astype(np.float32)
    for call in contenders.values():
        c.fill(np.nan)
        call()
        method.check(c, [wanted])
    return method.race(contenders, quick=options.quick)
