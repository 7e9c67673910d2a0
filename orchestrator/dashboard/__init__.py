"""A read-only web view of a database: pages rendered on the server, and a JSON API."""
