"""Campaigns: their files, the tuning loop, the workers, and building and loading libraries."""
