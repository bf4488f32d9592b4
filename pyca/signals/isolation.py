"""Calling a function in a process of its own, which sees no secret and can hang or crash alone."""

import contextlib
import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

_KEPT_NAMES = frozenset(
    {"PATH", "HOME", "LANG", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "XDG_CACHE_HOME"}
)
_KEPT_PREFIXES = ("LC_", "CUDA_", "NVIDIA_", "CUPY_", "NUMBA_", "OMP_", "OPENBLAS_", "MKL_")
_MOST_REPLY_BYTES = 1 << 20
# The child imports this very copy of pyca, installed or not, and nothing from the working directory.
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[1:]; from pyca.signals.isolation import _serve; _serve()"


class ChildFailed(Exception):
    """Its message completes a sentence about the child, such as "took longer than 5 s"."""


def scrubbed_environment() -> dict[str, str]:
    """Only what is known to be harmless passes, since a secret can have any name."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in _KEPT_NAMES or name.startswith(_KEPT_PREFIXES)
    }


class IsolatedCall:
    """Starts `function(*arguments)` at once. Its result must be JSON, so that reading it runs no code."""

    def __init__(
        self, function: Callable[..., Any], *arguments: Any, environment: Mapping[str, str] | None = None
    ) -> None:
        request = pickle.dumps((function, arguments))
        search_path = [entry for entry in sys.path if entry and entry != os.getcwd()]
        self._reply = tempfile.TemporaryFile()  # noqa: SIM115  (closed by `result`)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOTSTRAP, *search_path, str(Path(__file__).parents[2])],
            stdin=subprocess.PIPE,
            stdout=self._reply,
            stderr=subprocess.DEVNULL,
            env=scrubbed_environment() | dict(environment or {}),
            start_new_session=True,
        )
        self._request = request

    def result(self, timeout: float) -> Any:
        assert self._process.stdin
        try:
            # The pipe then stays open: the child takes its closing as the sign that its parent is gone.
            with contextlib.suppress(BrokenPipeError):
                self._process.stdin.write(self._request)
                self._process.stdin.flush()
            status = self._process.wait(timeout)
            self._reply.seek(0)
            reply = json.loads(self._reply.read(_MOST_REPLY_BYTES))
        except subprocess.TimeoutExpired:
            raise ChildFailed(f"took longer than {timeout:g} s") from None
        except ValueError:
            raise ChildFailed(_describe_exit(status)) from None
        finally:
            self.kill()
            self._process.wait()
            self._reply.close()
            with contextlib.suppress(BrokenPipeError):
                self._process.stdin.close()
        if "error" in reply:
            raise ChildFailed(reply["error"])
        return reply["result"]

    def kill(self) -> None:
        """Ends whatever it started, too. Safe from any thread."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)


def describe_error(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "ran out of memory"
    return f"raised {type(error).__name__}: {' '.join(str(error).split())[:300]}".removesuffix(": ")


def _describe_exit(status: int) -> str:
    if status == -signal.SIGKILL:
        return "was killed, perhaps for lack of memory"
    return f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"


def _exit_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    os.killpg(0, signal.SIGKILL)


def _serve() -> None:
    # A plugin that prints, or reads input, must not touch the channels to the parent.
    from_parent, to_parent = os.dup(0), os.dup(1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    try:
        with open(from_parent, "rb", closefd=False) as requests:
            function, arguments = pickle.load(requests)  # written by the parent
        threading.Thread(target=_exit_with_parent, args=(from_parent,), daemon=True).start()
        reply = json.dumps({"result": function(*arguments)})
    except BaseException as error:
        reply = json.dumps({"error": describe_error(error)})
    with open(to_parent, "w") as replies:
        replies.write(reply)
    os._exit(0)  # without waiting for threads that a plugin left running
