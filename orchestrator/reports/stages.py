"""The forms in which a variant can be shown. Importing this does not load the compiler."""


def stages_of(target_name: str) -> tuple[str, ...]:
    source = "cuda" if target_name.startswith("cuda:") else "llvm"
    return ("nest", "schedule", "loops", source, "asm")
