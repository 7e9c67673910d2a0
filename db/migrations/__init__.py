"""Alembic migrations. Each describes its tables itself, so that later edits cannot change it."""
