"""From PyTorch to Tilewright. Every module here imports torch, so import them only on demand."""
