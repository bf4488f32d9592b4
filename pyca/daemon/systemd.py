"""systemd's notify protocol. With no NOTIFY_SOCKET, none of this does anything."""

import math
import os
import socket
import time


class Notifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        is_mine = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        limit = os.environ.get("WATCHDOG_USEC", "")
        self._feed_every = int(limit) / 1e6 / 10 if limit.isdecimal() and is_mine else None
        self._fed_at = -math.inf
        self._status = ""

    def ready(self) -> None:
        self._send("READY=1", wait=2)

    def reloading(self) -> None:
        self._send(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}", wait=2)

    def stopping(self) -> None:
        self._send("STOPPING=1\nSTATUS=stopping", wait=2)

    def status(self, line: str) -> None:
        line = " ".join(line.split())[:300]  # a line break would start a new command
        if line != self._status and self._send(f"STATUS={line}"):
            self._status = line

    def progress(self) -> None:
        """Feed the watchdog."""
        now = time.monotonic()
        if self._feed_every and now - self._fed_at >= self._feed_every and self._send("WATCHDOG=1"):
            self._fed_at = now

    def _send(self, message: str, wait: float = 0) -> bool:
        if not self._address:
            return False
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.settimeout(wait)
                channel.sendto(message.encode(errors="replace"), self._address)
        except OSError:
            return False
        return True
