"""What the database's past means for a kernel today."""

from collections.abc import Sequence
from pathlib import Path

from tilewright.compiler.driver import search_space
from tilewright.compiler.records import Kernel, Target, Template
from tilewright.compiler.templates.files import built_in_folder, find_templates
from tilewright.db.history import templates_used
from tilewright.db.records import Device
from tilewright.db.store import Store
from tilewright.tuner.prediction import Prediction, convincing, predict
from tilewright.tuner.transfer import find_lessons


def predicted_variant(
    store: Store,
    kernel: Kernel,
    target: Target,
    device: Device | None,
    template_path: Sequence[Path],
) -> Prediction | None:
    """For a kernel that was never tuned. None means that its default is as good a bet."""
    lessons = convincing(find_lessons(store.database, kernel, target, device))
    return predict(search_space(kernel, target, template_path), lessons) if lessons else None


def retired_templates(
    store: Store, kernel: Kernel, target: Target, template_path: Sequence[Path]
) -> list[Template]:
    """Those that have trials, but were edited or left the template path since."""
    folders = [*template_path, built_in_folder()]
    missing = [
        template
        for template in templates_used(store.database, kernel, target)
        if not _is_among(template, [x.template for x in find_templates(template.name, folders)])
    ]
    if not missing:
        return []
    # A file may only have been renamed. The space knows, but it is slow to derive.
    families = search_space(kernel, target, template_path).families
    offered = [x.variant(x.point(x.starts[0])).template for x in families if x.starts]
    return [template for template in missing if not _is_among(template, offered)]


def _is_among(template: Template, others: Sequence[Template | None]) -> bool:
    texts = ((other.source, other.includes) for other in others if other)
    return (template.source, template.includes) in texts
