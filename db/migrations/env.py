"""Alembic's entry point. The caller supplies a connection that already holds the write lock."""

from alembic import context

from tilewright.db import schema, views

connection = context.config.attributes["connection"]
context.configure(
    connection=connection,
    target_metadata=schema.metadata,
    version_table=schema.VERSION_TABLE,
    render_as_batch=True,
)
views.drop_views(connection)
context.run_migrations()
if context.get_context().get_current_revision() == schema.REVISION:
    views.create_views(connection)
