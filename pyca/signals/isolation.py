"""Calling a function in a process of its own, which sees no secret and can hang or crash alone."""

import contextlib
import json
import os
import pickle
import resource
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

_KEPT_NAMES = frozenset(
    {"PATH", "HOME", "LANG", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "XDG_CACHE_HOME"}
)
_KEPT_PREFIXES = ("LC_", "CUDA_", "NVIDIA_", "CUPY_", "NUMBA_", "OMP_", "OPENBLAS_", "MKL_")
_MOST_REPLY_BYTES = 1 << 20
_PR_SET_PDEATHSIG = 1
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
    """One call of `function(*arguments)`. Its result must be JSON, so that reading it runs no code."""

    def __init__(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        environment: Mapping[str, str] | None = None,
        show_output: bool = False,
    ) -> None:
        self._request = pickle.dumps((function, arguments))
        self._environment = scrubbed_environment() | dict(environment or {})
        self._output = None if show_output else subprocess.DEVNULL
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._is_cancelled = False

    def result(self, timeout: float) -> Any:
        """Run it and wait. Every way of not getting a result raises ChildFailed."""
        try:
            with tempfile.TemporaryFile() as replies:
                status = self._run(replies, timeout)
                replies.seek(0)
                reply = json.loads(replies.read(_MOST_REPLY_BYTES))
        except subprocess.TimeoutExpired:
            raise ChildFailed(f"took longer than {timeout:g} s") from None
        except OSError as error:
            raise ChildFailed(f"could not start: {error}") from None
        except ValueError:
            raise ChildFailed(_describe_exit(status)) from None
        if "error" in reply:
            raise ChildFailed(reply["error"])
        return reply["result"]

    def cancel(self) -> None:
        """End the child and whatever it started. Safe from any thread, and before it starts."""
        with self._lock:
            self._is_cancelled = True
            if self._process:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._process = None

    def _run(self, replies: IO[bytes], timeout: float) -> int:
        # The child imports this very copy of pyca, installed or not, and nothing from the working directory.
        search_path = sys.path[0 if sys.flags.safe_path else 1 :]
        if (root := str(Path(__file__).parents[2])) not in search_path:
            search_path.insert(0, root)
        with self._lock:
            if self._is_cancelled:
                raise ChildFailed("was stopped")
            process = self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOTSTRAP, *map(str, search_path)],
                stdin=subprocess.PIPE,
                stdout=replies,
                stderr=self._output,
                env=self._environment,
                start_new_session=True,
            )
        assert process.stdin
        try:
            # The pipe then stays open: the child takes its closing as the sign that its parent is gone.
            with contextlib.suppress(BrokenPipeError):
                process.stdin.write(self._request)
                process.stdin.flush()
            return process.wait(timeout)
        finally:
            self.cancel()
            process.wait()
            with contextlib.suppress(BrokenPipeError):
                process.stdin.close()


def yield_to_trading() -> None:
    """Take the CPU last, and be the first that the kernel kills when memory runs out."""
    with contextlib.suppress(OSError):
        os.nice(10)
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def cap_memory(most_bytes: int) -> None:
    # RLIMIT_DATA, not RLIMIT_AS: libraries reserve far more addresses than they use.
    with contextlib.suppress(OSError, ValueError):  # ValueError: the limit is already lower
        resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))


def describe_error(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "ran out of memory"
    return f"raised {type(error).__name__}: {' '.join(str(error).split())[:300]}".removesuffix(": ")


def _describe_exit(status: int) -> str:
    if status == -signal.SIGKILL:
        return "was killed, perhaps for lack of memory"
    return f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"


def _die_with_parent(pipe: int) -> None:
    def watch() -> None:
        os.read(pipe, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    if sys.platform == "linux":  # the thread cannot act while a plugin hangs in C code that holds the GIL
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _serve() -> None:
    # A plugin that prints, or reads input, must not touch the channels to the parent.
    from_parent, to_parent = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        with open(from_parent, "rb", closefd=False) as requests:
            function, arguments = pickle.load(requests)  # written by the parent
        _die_with_parent(from_parent)
        reply = json.dumps({"result": function(*arguments)})
    except BaseException as error:
        reply = json.dumps({"error": describe_error(error)})
    with open(to_parent, "w") as replies:
        replies.write(reply)
    sys.stdout.flush()
    os._exit(0)  # without waiting for threads that a plugin left running
