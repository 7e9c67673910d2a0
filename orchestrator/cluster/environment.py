"""The folder, the variables and the addresses with which Ray contacts only what the user named."""

import os
import re
import secrets
import site
import socket
import subprocess
import sys
import tempfile
from importlib.util import cache_from_source, find_spec
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from tilewright.compiler.errors import InputError

DEFAULT_PORT = 6379
LOOPBACK = "127.0.0.1"
_LOG = "tilewright.log"
# A socket's path holds 107 bytes, and Ray and we add up to 92 to the temporary folder's.
_LONGEST_TEMPORARY_PATH = 15
_SECURITY_VARIABLES = ("RAY_AUTH_", "RAY_USE_TLS", "RAY_TLS_", "RAY_ENABLE_K8S_TOKEN_AUTH")


def private_folder() -> Path:
    parent = tempfile.gettempdir()
    is_short = len(os.fsencode(parent)) <= _LONGEST_TEMPORARY_PATH
    folder = Path(tempfile.mkdtemp(prefix="tilewright-", dir=parent if is_short else "/tmp"))
    # Without this file in its home, a Ray head asks the cloud's metadata address where it runs.
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    return folder


def spawn(
    module: str, connection: Connection, folder: Path, variables: dict[str, str]
) -> subprocess.Popen[bytes]:
    """Run a module's `main` in a new process, and hand the connection over to it."""
    program = f"from {module} import main; main({connection.fileno()})"
    with connection, (folder / _LOG).open("ab") as log:
        return subprocess.Popen(
            [sys.executable, "-P", "-c", program],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[connection.fileno()],
            cwd=folder,
            env=variables,
            start_new_session=True,  # Ctrl-C is for the caller alone
        )


def last_words(folder: Path) -> str:
    log = folder / _LOG
    return log.read_text(errors="replace")[-2000:].strip() if log.exists() else ""


def ray_environment(folder: Path, credentials: dict[str, str]) -> dict[str, str]:
    environment = {name: v for name, v in os.environ.items() if not name.startswith("RAY_")}
    environment |= credentials | {
        "HOME": str(folder),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        "RAY_TMPDIR": str(folder),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        # Ray then takes the address that it is given, and seeks none by way of a public server's.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the folder
        "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # the agents share out the GPUs themselves
        "OPENBLAS_NUM_THREADS": "1",
        # Python must find the same packages from another home and another folder.
        "PYTHONUSERBASE": site.getuserbase(),
    }
    for name in "PYTHONPATH", "TILEWRIGHT_CACHE", "TILEWRIGHT_LOCK_FILE", "RAY_AUTH_TOKEN_PATH":
        if paths := environment.get(name):
            absolute = (Path(p).expanduser().absolute() for p in paths.split(os.pathsep) if p)
            environment[name] = os.pathsep.join(map(str, absolute))
    if _would_recompile_ray():
        environment |= {"PYTHONPYCACHEPREFIX": str(folder / "pyc"), "PYTHONDONTWRITEBYTECODE": ""}
    return environment


def _would_recompile_ray() -> bool:
    """Whether each of Ray's processes would compile its source again, which triples the start."""
    spec = find_spec("ray")
    if spec is None or spec.origin is None or Path(cache_from_source(spec.origin)).exists():
        return False
    return sys.dont_write_bytecode or not os.access(Path(spec.origin).parent, os.W_OK)


def token_file() -> Path:
    """Where Ray's own commands keep the token too."""
    return Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")


def token_source() -> str:
    return "$RAY_AUTH_TOKEN" if os.environ.get("RAY_AUTH_TOKEN") else str(token_file())


def throwaway_credentials(folder: Path) -> dict[str, str]:
    _write_token(folder / "token")
    return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(folder / "token")}


def user_credentials(*, for_head: bool = False) -> dict[str, str]:
    """Ray's variables for the user's token. A head makes one if there is none, and requires it."""
    variables = {k: v for k, v in os.environ.items() if k.startswith(_SECURITY_VARIABLES)}
    if for_head or not variables.get("RAY_AUTH_MODE"):
        variables["RAY_AUTH_MODE"] = "token"
    has_other_token = variables.get("RAY_AUTH_TOKEN") or "RAY_ENABLE_K8S_TOKEN_AUTH" in variables
    if has_other_token or variables["RAY_AUTH_MODE"].lower() != "token":
        return variables
    if not token_file().is_file():
        if not for_head:
            raise InputError(
                "there is no token for the cluster: copy this file from its head, or set"
                " RAY_AUTH_TOKEN (or RAY_AUTH_MODE=disabled, if the cluster asks for none)",
                str(token_file()),
            )
        _write_token(token_file())
    return variables | {"RAY_AUTH_TOKEN_PATH": str(token_file())}


def _write_token(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(secrets.token_hex(32))


def locate(address: str) -> tuple[str, str]:
    """A head's address as IP:PORT, and the IP of this host on the way there."""
    match = re.fullmatch(r"([\w.-]+)(?::(\d{1,5}))?", address.strip())
    if match is None or int(match[2] or 0) > 65535:
        raise InputError(
            f"{address!r} is not a cluster's address: write the head's HOST:PORT, such as"
            f" 10.0.0.1:{DEFAULT_PORT} (Ray's own port, not that of a ray:// or http:// URL)"
        )
    port = int(match[2] or DEFAULT_PORT)
    try:
        head = socket.gethostbyname(match[1])
    except OSError as error:
        raise InputError(f"cannot find the cluster's head {match[1]!r}: {error}") from error
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((head, port))  # only asks the routing table
        return f"{head}:{port}", probe.getsockname()[0]


def default_ip() -> str:
    """This host's address on its default route, or else on any network, or else loopback."""
    routes = (line.split() for line in Path("/proc/net/route").read_text().splitlines()[1:])
    addresses = psutil.net_if_addrs()
    for interface, *_ in sorted(routes, key=lambda route: route[1] != "00000000"):
        for address in addresses.get(interface, ()):
            if address.family == socket.AF_INET:
                return address.address
    return LOOPBACK
