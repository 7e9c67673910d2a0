"""What decides the bytes that a variant compiles to, besides the variant itself."""

import hashlib
from importlib import metadata, resources
from pathlib import Path

import llvmlite.binding as llvm

from tilewright.compiler.cuda import nvrtc

_PACKAGES = ("islpy", "jinja2", "llvmlite", "xdsl")


def fingerprint(kind: str) -> dict[str, str]:
    """Tilewright's part is its text, so that an edit counts as much as a release."""
    versions = {name: metadata.version(name) for name in _PACKAGES}
    backend = nvrtc.version() if kind == "cuda" else llvm_version()
    compiler = Path(__file__).parent
    templates = Path(str(resources.files("tilewright.configs"))) / "templates"
    return {**versions, "tilewright": folder_digest(compiler, templates), kind: backend}


def llvm_version() -> str:
    return ".".join(map(str, llvm.llvm_version_info))


def folder_digest(*folders: Path) -> str:
    digest = hashlib.sha256()
    for folder in folders:
        for path in sorted(folder.rglob("*")):
            if path.parent.name != "__pycache__" and path.is_file():
                digest.update(bytes(path.relative_to(folder)))
                digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()
