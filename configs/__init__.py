"""Data that ships with Tilewright: templates and example campaigns."""
