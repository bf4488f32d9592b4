"""Where a search's tasks run: in this process, or on a Dask cluster."""

import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any, Protocol, TypeVar

from pyca.errors import PycaError, UsageError

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

CONNECT_TIMEOUT = 10
WORKER_TIMEOUT = 60


class Workers(Protocol):
    @property
    def count(self) -> int:
        """How many tasks can run at once."""

    def map(
        self, function: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task]
    ) -> Iterator[tuple[Task, Result]]:
        """Each task with its result, in any order."""


class ThisProcess:
    count = 1

    def map(
        self, function: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task]
    ) -> Iterator[tuple[Task, Result]]:
        return ((task, function(shared, task)) for task in tasks)


class Cluster:
    def __init__(self, client: Any, worker_timeout: float = WORKER_TIMEOUT) -> None:
        self._client = client
        self._worker_timeout = worker_timeout

    @property
    def count(self) -> int:
        self._wait_for_a_worker()
        return max(int(sum(self._client.nthreads().values())), 1)

    def _wait_for_a_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=self._worker_timeout)
        except TimeoutError:
            raise PycaError(
                f"the cluster has had no worker for {self._worker_timeout:g}s; start some with `dask worker ADDRESS`"
            ) from None

    def map(
        self, function: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task]
    ) -> Iterator[tuple[Task, Result]]:
        from distributed import wait

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # A task and not scattered data, so that the scheduler can make it again if its worker dies.
            loaded = self._client.submit(_load, pickle.dumps(shared), version("pyca-dca"), pure=False)
        pending = {self._client.submit(function, loaded, task, pure=False): task for task in tasks}
        try:
            while pending:
                self._wait_for_a_worker()
                try:
                    finished = wait(list(pending), timeout=1, return_when="FIRST_COMPLETED").done
                except TimeoutError:
                    continue
                for future in finished:
                    yield pending.pop(future), future.result()
        except PycaError:
            raise
        except Exception as error:
            raise PycaError(
                f"the cluster failed: {error!r}. Its scheduler and workers must stay up, with pyca installed"
            ) from None


def _load(pickled: bytes, wanted: str) -> object:
    if (installed := version("pyca-dca")) != wanted:
        raise PycaError(f"a worker has pyca {installed}, and this is pyca {wanted}; install the same on both")
    return pickle.loads(pickled)


@contextmanager
def connect(scheduler: str | None, timeout: float = CONNECT_TIMEOUT) -> Iterator[Workers]:
    """Closing the client cancels whatever the cluster has not yet run."""
    if scheduler is None:
        yield ThisProcess()
        return
    try:
        from distributed import Client
    except ImportError:
        raise PycaError("--scheduler needs Dask, which comes with pyca-dca[cluster]") from None
    try:
        if not scheduler.strip():
            raise ValueError
        client = Client(scheduler.strip(), timeout=timeout, set_as_default=True)
    except (ValueError, TypeError):
        raise UsageError(
            f"--scheduler takes an address such as tcp://127.0.0.1:8786, not {scheduler!r}"
        ) from None
    except OSError:
        raise PycaError(f"no Dask scheduler answered at {scheduler} within {timeout:g}s") from None
    with client:
        yield Cluster(client)
