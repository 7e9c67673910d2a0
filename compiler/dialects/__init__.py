"""The ops that Tilewright reads: xDSL's dialects, mended and completed, and our own."""
