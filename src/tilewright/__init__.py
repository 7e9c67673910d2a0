"""Tilewright: an autotuner and build orchestrator for tensor kernels."""
