"""Inline PTX for the emulator. Its meaning is written from the ISA, and not from our templates."""
