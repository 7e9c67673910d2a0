"""Reading `manifest.json`, which says what a library's folder holds."""

import json
from pathlib import Path
from typing import Any

from tilewright.compiler.errors import InputError

MANIFEST = "manifest.json"
FORMAT = "tilewright-library"
FORMAT_VERSION = 1


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(
            "no library is here: give the --out folder of `tilewright build` or `tilewright tune`",
            str(folder),
        ) from error
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read ({error}): build the library again", str(path)) from error
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError("this is not the manifest of a Tilewright library", str(path))
    if (version := manifest.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"the library has format {version}, and this Tilewright reads format {FORMAT_VERSION}: "
            "upgrade Tilewright",
            str(path),
        )
    return manifest
