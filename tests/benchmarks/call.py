"""The cost of a call from Python, which should stay within 3x `numpy.add` plus 10 microseconds."""

import numpy as np

from tests.benchmarks import method, report
from tests.benchmarks.commands import library

SOURCE = """
func.func @add(%a: tensor<SIZExf32>, %b: tensor<SIZExf32>) -> tensor<SIZExf32> {
  %0 = linalg.add ins(%a, %b : tensor<SIZExf32>, tensor<SIZExf32>)
                  outs(%a : tensor<SIZExf32>) -> tensor<SIZExf32>
  return %0 : tensor<SIZExf32>
}
"""
SIZES = {"static": "16", "dynamic": "?"}


def run(options):
    report.row("", "ours us", "numpy.add us", "vs numpy.add", "limit us")
    for name in method.choose(options.names, SIZES):
        source = options.folder / f"{name}.mlir"
        source.write_text(SOURCE.replace("SIZE", SIZES[name]))
        add = library(source, options).add
        _race(name, add, None, options)
        _race(f"{name}, out=", add, np.empty(16, np.float32), options)


def _race(name, add, out, options):
    a, b = np.random.default_rng(0).random((2, 16), np.float32)
    method.check(add(a, b, out=out), [a + b])
    contenders = {"ours": lambda: add(a, b, out=out), "numpy": lambda: np.add(a, b, out)}
    ours, theirs = (1e6 * each for each in method.race(contenders, quick=options.quick).values())
    limit = 3 * theirs + 10
    report.row(name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}x", f"{limit:.2f}")
