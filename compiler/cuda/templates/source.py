"""A `.cu` template, and the launch that its values describe."""

import re
from collections.abc import Mapping, Sequence
from importlib import resources

from jinja2.ext import Extension

from tilewright.compiler.cuda.targets import MAX_BLOCK_THREADS, MAX_GRID_BLOCKS, capability
from tilewright.compiler.cuda.templates.variables import NAMES, Size, index_of
from tilewright.compiler.records import Launch, Target, Template
from tilewright.compiler.templates.text import TemplateText, Values

SUFFIX = ".cu"
_MOST_CLUSTERED_BLOCKS = 8
_FIRST_WITH_CLUSTERS = 90


class _PtxOperands(Extension):
    """Inline PTX lists its operands as `{%0, %1}`, which Jinja would take for a statement."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return re.sub(r"\{(?=%\d)", '{{ "{" }}', source)


class CudaTemplate(TemplateText):
    def __init__(self, template: Template, paths: Mapping[str, str] | None = None) -> None:
        paths = {template.name: template.name + SUFFIX, **(paths or {})}
        super().__init__(template, paths, NAMES, [_PtxOperands])

    @staticmethod
    def helper(name: str) -> "CudaTemplate":
        file = resources.files(__package__) / f"{name}{SUFFIX}"
        return CudaTemplate(Template(name, file.read_text(encoding="utf-8")))

    def within_limits(self, values: Values, target: Target, sizes: Sequence[int]) -> Values | str:
        """As `derive`, but a launch that the GPU would refuse breaks a constraint too."""
        derived = self.derive(values)
        if isinstance(derived, str):
            return derived
        launch = self.launch(derived, "")
        has_clusters = capability(target) >= _FIRST_WITH_CLUSTERS
        for name, wanted, least, most in (
            ("threads", launch.threads, 1, MAX_BLOCK_THREADS),
            ("blocks", launch.blocks.evaluate(sizes), 0, MAX_GRID_BLOCKS),
            ("shared_bytes", launch.shared_bytes, 0, target.l1_bytes),
            ("cluster", launch.cluster, 1, _MOST_CLUSTERED_BLOCKS if has_clusters else 1),
        ):
            if not least <= wanted <= most:
                return f"{self.template.name} has {name} = {wanted}, outside {least} to {most}"
        return derived

    def launch(self, derived: Values, symbol: str) -> Launch:
        blocks = derived.get("blocks")
        return Launch(
            symbol,
            index_of(blocks if isinstance(blocks, Size) else self.number(derived, "blocks")),
            self.number(derived, "threads"),
            self.number(derived, "shared_bytes", 0),
            self.number(derived, "cluster", 1),
            is_persistent=bool(derived.get("persistent")),
        )

    def number(self, derived: Values, name: str, default: int | None = None) -> int:
        value = derived.get(name, default)
        if not isinstance(value, int):
            raise self.error(f"give the template a whole number with `// @let {name} = ...`")
        return value
