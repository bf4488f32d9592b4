"""What a container's engine does not see to: that the records outlive it, and that a hang ends."""

import faulthandler
import math
import os
import re
import sys
import time
from pathlib import Path

from pyca.errors import PycaError

# The image sets it. An engine's own marks are also in development containers and on build machines.
_MARK = "PYCA_CONTAINER"
_WATCHDOG = 300  # seconds, as in the systemd unit
_IN_MEMORY = ("tmpfs", "ramfs")


def is_in_container() -> bool:
    return bool(os.environ.get(_MARK))


def state_at_risk(folder: Path, mounts: Path = Path("/proc/self/mounts")) -> PycaError | None:
    if not is_in_container():
        return None
    kinds = {}  # of file system, by mount point; a later mount covers an earlier one
    for line in os.fsdecode(mounts.read_bytes()).splitlines():
        _, point, kind, *_ = line.split(" ")
        kinds[Path(re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), point))] = kind
    real = folder.resolve()
    mount = next((each for each in (real, *real.parents) if each in kinds), None)
    if mount and mount != mount.parent and kinds[mount] not in _IN_MEMORY:
        return None
    return PycaError(
        f"{folder} is not on a volume, so your records and pauses will be lost with this container",
        fix=f"mount a volume there, as in `--volume pyca-state:{folder}`",
    )


class Watchdog:
    """Docker restarts a container that exits, but not one that is unhealthy. So a hung daemon exits.

    faulthandler's timer needs no GIL, and logs where each thread was.
    """

    def __init__(self, seconds: float = _WATCHDOG) -> None:
        self._seconds = seconds
        self._is_on = is_in_container()
        self._fed_at = -math.inf

    def feed(self) -> None:
        now = time.monotonic()
        if self._is_on and now - self._fed_at >= self._seconds / 10:
            self._fed_at = now
            faulthandler.dump_traceback_later(self._seconds, exit=True, file=sys.stderr)
