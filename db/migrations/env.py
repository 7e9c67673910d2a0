"""Alembic's entry point. The caller supplies a connection that already holds the write lock."""

from alembic import context

from tilewright.db import schema

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=schema.metadata,
    version_table=schema.VERSION_TABLE,
    render_as_batch=True,
)
context.run_migrations()
