"""What other tasks and older compilers measured, in amounts that do not grow with the database."""

import sqlalchemy as sa

from tilewright.compiler.records import Kernel, Target, Template
from tilewright.db.database import Database
from tilewright.db.schema import measurements, tasks, templates, variants


def templates_used(database: Database, kernel: Kernel, target: Target) -> list[Template]:
    """The templates of all the variants that were ever measured for a kernel on a target."""
    used = (
        sa.select(variants.c.template_id)
        .join_from(tasks, measurements)
        .join(variants, variants.c.id == measurements.c.variant_id)
        .where(tasks.c.kernel_id == kernel.id, tasks.c.target_id == target.id)
    )
    with database.transaction() as connection:
        rows = connection.execute(sa.select(templates).where(templates.c.id.in_(used)))
        return [Template(row.name, row.source, tuple(map(tuple, row.includes))) for row in rows]
