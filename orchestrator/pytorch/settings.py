"""The `options` of `torch.compile`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from tilewright.compiler.errors import InputError
from tilewright.compiler.llvm.targets import resolve_target
from tilewright.orchestrator.config.schema import Options, validate

OPTIONS = ("time", "trials", "db", "threads", "target", "freezing")


@dataclass(frozen=True)
class Settings:
    options: Options
    freezing: bool

    @staticmethod
    def read(given: Mapping[str, Any]) -> "Settings":
        for name in given:
            if name not in OPTIONS:
                raise InputError(f"unknown option {name!r}: the options are {', '.join(OPTIONS)}")
        given = {name: value for name, value in given.items() if value is not None}
        freezing = given.pop("freezing", False)
        if not isinstance(freezing, bool):
            raise InputError(f"freezing: {freezing!r} will not do: give True or False")
        options = validate(Options, given, lambda message, _: InputError(message))
        if len(options.target) > 1 or len(options.threads or ()) > 1:
            raise InputError("a compiled model has one target and one thread count: give one")
        return Settings(options, freezing)

    @property
    def tunes(self) -> bool:
        return bool(self.options.time or self.options.trials)

    def keywords(self, device: torch.device) -> dict[str, Any]:
        """The options of a campaign for tensors on `device`."""
        target = next(iter(self.options.target), device.type)
        if target.lower().partition(":")[0] != device.type:
            raise InputError(
                f"the target is {target}, but the tensors are on {device}: move the model and its"
                " inputs, or leave the option out"
            )
        chosen: dict[str, Any] = {"target": target}
        if device.type == "cpu" and not self.options.threads:
            chosen["threads"] = min(torch.get_num_threads(), resolve_target("cpu", None).threads)
        return self.options.model_dump(exclude_defaults=True) | chosen
