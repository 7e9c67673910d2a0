"""From a kernel's stages and a schedule to `scf` loops over explicit vectors."""
