"""A command run as root must not leave files that the daemon's own user cannot open."""

import atexit
import os
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def hand_back_at_exit(state_folder: Path) -> None:
    if os.geteuid() == 0:
        atexit.register(hand_back, state_folder)


def hand_back(state_folder: Path) -> None:
    """Give what root owns in another user's state folder to that user."""
    with suppress(OSError):
        owner = state_folder.stat()
        # A home or a shared folder may hold root's files for good reason, so only pyca's names are touched.
        if os.geteuid() != 0 or owner.st_uid == 0:
            return
        top = os.path.realpath(state_folder)
        for path, folders, files, descriptor in os.fwalk(top):
            if path == top:
                folders[:] = [name for name in folders if name == "cache"]
                files = [name for name in files if is_state_file(name)]
            for name in (*folders, *files):
                with suppress(OSError):
                    entry = os.stat(name, dir_fd=descriptor, follow_symlinks=False)
                    # A second link could be to any file of root's.
                    if entry.st_uid == 0 and (name in folders or entry.st_nlink == 1):
                        os.chown(name, owner.st_uid, owner.st_gid, dir_fd=descriptor, follow_symlinks=False)


def is_state_file(name: str) -> bool:
    return name.replace(".", "-").partition("-")[0] in ("live", "sandbox", "paper", "demo", "candles")
