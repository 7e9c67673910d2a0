"""From a target's name to its record, whichever back end it belongs to."""

from tilewright.compiler.cuda import targets as cuda
from tilewright.compiler.errors import InputError
from tilewright.compiler.records import Target


def resolve_target(name: str, threads: int | None = None) -> Target:
    """The target `cpu`, `cpu:<LLVM cpu name>`, `cuda` or `cuda:sm_90`, in any letter case.

    `threads` is for CPUs, where it defaults to the usable cores. A GPU target ignores it.
    """
    if threads is not None and threads < 1:
        raise InputError(f"cannot run on {threads} threads: ask for at least 1")
    kind, colon, model = name.lower().partition(":")
    if kind == "cuda":
        return cuda.named_target(model) if colon else cuda.local_target()
    if kind == "cpu":
        from tilewright.compiler.llvm import targets as cpu  # loads LLVM

        return cpu.resolve_target(name.lower(), threads)
    raise InputError(
        f"unsupported target {name!r}: use 'cpu' or 'cuda' for this machine, or name a model, "
        "as in 'cpu:haswell' or 'cuda:sm_90'"
    )


def host_can_run(target: Target) -> bool:
    if target.kind == "cuda":
        return any(gpu.architecture == target.cpu for gpu in cuda.local_gpus())
    from tilewright.compiler.llvm import targets as cpu

    return cpu.host_can_run(target)
