"""From a lowered graph to a loaded function."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from tilewright.compiler.errors import InputError
from tilewright.orchestrator.building import build_campaign, plan_campaign
from tilewright.orchestrator.cache import cache_key
from tilewright.orchestrator.config import Campaign, read_campaign
from tilewright.orchestrator.errors import CampaignError
from tilewright.orchestrator.pytorch.lowering import Lowered, Unsupported
from tilewright.orchestrator.pytorch.settings import Settings
from tilewright.orchestrator.pytorch.splitting import hint
from tilewright.orchestrator.runtime import Function, load

FUNCTION = "forward"


def build_function(
    lowered: Lowered,
    arguments: Sequence[torch.Tensor],
    constants: int,
    device: torch.device,
    settings: Settings,
) -> Function:
    """The first `constants` of the arguments are constant.

    The library's folder is not kept. The cache holds its parts, and the database decides each
    time which of them it is made of, so that later tuning is never missed.
    """
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="tilewright-") as folder:
        source = Path(folder, f"pytorch_{cache_key(lowered.text)[:8]}.mlir")
        source.write_text(lowered.text, encoding="utf-8")
        keywords = settings.keywords(device) | {"out": Path(folder, "library")}
        campaign = read_campaign(source, constant_args=tuple(range(constants)), **keywords)
        # A name that is the same in every process lets the cache serve the plan too.
        campaign = replace(campaign, programs=(replace(campaign.programs[0], file=source.name),))
        try:
            _build(_at_traced_sizes(campaign, arguments), started, tunes=settings.tunes)
        except InputError as error:
            if error.file != source.name:
                raise
            op = lowered.op_at(error.line) or "this graph"
            raise Unsupported(f"{op} cannot be compiled: {error.message}") from error
        except CampaignError as error:
            raise Unsupported(f"the build failed: {error}") from error
        return load(campaign.output)[FUNCTION]


def _build(campaign: Campaign, started: float, *, tunes: bool) -> None:
    if tunes:
        from tilewright.orchestrator.tuning import tune_campaign

        tune_campaign(campaign, started)
    else:
        build_campaign(campaign)


def _at_traced_sizes(campaign: Campaign, arguments: Sequence[torch.Tensor]) -> Campaign:
    if all(isinstance(size, int) for tensor in arguments for size in tensor.shape):
        return campaign
    (plan,) = plan_campaign(campaign).plans
    sizes = {
        str(extent): (hint(size),)
        for argument, tensor in zip(plan.arguments, arguments, strict=True)
        for extent, size in zip(argument.array.shape, tensor.shape, strict=True)
        if str(extent).isidentifier()
    }
    return replace(campaign, programs=(replace(campaign.programs[0], sizes=sizes),))
