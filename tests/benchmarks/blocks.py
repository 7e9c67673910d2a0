"""Model blocks against eager PyTorch. Both sides return a new result from each call."""

import torch

from tests.benchmarks import method, report
from tests.benchmarks.commands import library
from tests.workloads import export
from tests.workloads.blocks import BLOCKS


def run(options):
    names = method.choose(options.names, export.KEPT) if options.names else BLOCKS
    method.use_threads(options.threads)
    table = report.Ratios("eager")
    for name in names:
        table.add(name, _race(name, options))
    table.summarize()
    report.versions("torch")


def _race(name, options):
    module, inputs = export.peer(name)
    weights = () if name in export.EMBEDDED else export.weights(module).values()
    arguments = [export.to_numpy(tensor) for tensor in (*inputs, *weights)]
    varying = len(arguments if options.no_constants else inputs)
    source = export.FOLDER / f"{name}.mlir"
    if name in export.DYNAMIC:
        sizes = [[inputs[0].shape[dimension]] for dimension in export.DYNAMIC[name]]
        source = write_campaign(options.folder, source, *sizes)
    lib = library(source, options, seconds=options.time, constants=range(varying, len(arguments)))
    ours, values = lib[name].bind(*arguments[varying:]), arguments[:varying]
    with torch.inference_mode():
        method.check(ours(*values), export.expected(module, inputs))
        contenders = {"ours": lambda: ours(*values), "eager": lambda: module(*inputs)}
        return method.race(contenders, quick=options.quick)


def write_campaign(folder, source, *sizes):
    """A campaign that tunes `source` for these values of s0, s1, ..."""
    (folder / source.name).write_text(source.read_text())
    symbols = ", ".join(f"s{position} = {values}" for position, values in enumerate(sizes))
    path = folder / f"{source.stem}.toml"
    path.write_text(f'[[kernel]]\nfile = "{source.name}"\nsizes = {{ {symbols} }}\n')
    return path
