import signal
import subprocess
from contextlib import contextmanager

from tests.orchestrator.tuning.campaigns import COMMAND


@contextmanager
def serving(db):
    """The address of the real command's server, which must end cleanly at Ctrl-C."""
    command = [*COMMAND, "dashboard", "--db", db, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGINT)
            log = server.communicate()[1]
    assert (server.returncode, "Traceback" in log) == (130, False), log
