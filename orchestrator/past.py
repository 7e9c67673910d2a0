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
    """Those that have trials, and whose file on the user's path now has another text.

    One that is merely absent still counts: the database holds it whole, so it builds anywhere.
    """
    suffix = ".cu" if target.kind == "cuda" else ".mlir"

    def named(template: Template, folders: Sequence[Path]) -> list[Template]:
        found = find_templates(template.stem, folders, suffix)
        return [file.template for file in found if file.template.name == template.name]

    return [
        template
        for template in (templates_used(store.database, kernel, target) if template_path else ())
        if (present := named(template, template_path))
        and template not in (*present, *named(template, [built_in_folder()]))
    ]
