"""Everything that was measured, in SQL: the schema, the store that writes it, and named queries."""
