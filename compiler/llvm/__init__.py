"""The CPU back end: loops and vectors to LLVM IR, to object code, to a callable."""
