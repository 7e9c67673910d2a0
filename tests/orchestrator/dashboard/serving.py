import signal
import subprocess
from contextlib import contextmanager
from functools import partial

from tests.orchestrator.tuning.campaigns import COMMAND


@contextmanager
def serving(db):
    """The address of the real command's server, which must end cleanly at Ctrl-C."""
    command = [*COMMAND, "dashboard", "--db", db, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # even as a background job
    with subprocess.Popen(command, preexec_fn=heed_ctrl_c, **pipes) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGINT)
            log = server.communicate()[1]
    assert (server.returncode, "Traceback" in log) == (130, False), log
