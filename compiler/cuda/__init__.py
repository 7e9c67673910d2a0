"""The CUDA back end: from stages to blocks and threads, CUDA C, and a cubin."""
