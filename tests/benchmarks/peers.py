"""A module in eager PyTorch, under Inductor and in ONNX Runtime. Call it without gradients."""

import io
import logging
import warnings
from contextlib import redirect_stdout

import onnxruntime
import torch
import torch._inductor.config

from tests.benchmarks import method
from tests.workloads import export

PACKAGES = ("torch", "onnxruntime")


def names(options):
    """ONNX Runtime always prepares its weights, so it runs only where all contenders may."""
    return ("eager", "Inductor", *["ORT"] * (not options.no_constants))


def contenders(module, inputs, options):
    """Each peer as a call, whose results have been checked against eager's."""
    calls = {"eager": lambda: module(*inputs), "Inductor": _inductor(module, inputs, options)}
    if "ORT" in names(options):
        calls["ORT"] = _onnx_runtime(module, inputs, options)
    wanted = export.expected(module, inputs)
    for call in calls.values():
        method.check(call(), wanted)
    return calls


def _inductor(module, inputs, options):
    """Inductor keeps what it compiles on disk, in TORCHINDUCTOR_CACHE_DIR, for the next run."""
    compiled = torch.compile(module, fullgraph=True, dynamic=False)
    with torch._inductor.config.patch(freezing=not options.no_constants):
        compiled(*inputs)
    return lambda: compiled(*inputs)


def _onnx_runtime(module, inputs, options):
    logging.getLogger("torch.onnx._internal.exporter._registration").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        model = torch.onnx.export(module, inputs, dynamo=True).model_proto
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    settings.intra_op_num_threads, settings.inter_op_num_threads = options.threads, 1
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), settings, providers=["CPUExecutionProvider"]
    )
    feed = {x.name: export.to_numpy(y) for x, y in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: tuple(session.run(None, feed))
