"""The daemon's log: one line for each decision, on stderr, with no secret in it."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from io import TextIOWrapper
from typing import BinaryIO, TextIO, cast

from pyca import text
from pyca.config.settings import Config
from pyca.daemon.spool import Spool
from pyca.events import GOOD_NEWS, Happening
from pyca.model import Event

_PATIENCE_AT_EXIT = 2  # seconds for a reader to take the last lines

log = logging.getLogger("pyca")


class _Redacting(logging.Formatter):
    """No message is meant to hold a secret. This covers tracebacks, and mistakes."""

    def __init__(self) -> None:
        # The journal stamps lines itself.
        stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
        super().__init__(f"{stamp}%(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
        self.secrets: frozenset[str] = frozenset()

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


_formatter = _Redacting()


@contextmanager
def logging_to_stderr(*, verbose: bool) -> Iterator[None]:
    """Within it, nothing that is printed or logged waits for a reader. A crash is logged, and exits."""
    with _spooled(sys.stdout) as out, _spooled(sys.stderr) as err, redirect_stdout(out), redirect_stderr(err):
        _start_logging(verbose)
        try:
            yield
        except Exception:
            log.exception("pyca has crashed")
            sys.exit(1)


@contextmanager
def _spooled(stream: TextIO) -> Iterator[TextIO]:
    spool = Spool(stream.fileno(), _lost_note)
    lines = TextIOWrapper(cast(BinaryIO, spool), stream.encoding, "backslashreplace", line_buffering=True)
    try:
        yield lines
    finally:
        lines.flush()
        spool.drain(_PATIENCE_AT_EXIT)


def _lost_note(count: int) -> bytes:
    message = f"the log lost {text.counted(count, 'line')} here, as it was not being read, or had no room"
    return f"{_formatter.format(logging.makeLogRecord({'levelname': 'WARNING', 'msg': message}))}\n".encode()


def _start_logging(verbose: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_formatter)
    # Libraries stay at warnings: their debug lines quote URLs.
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # and so do this one's warnings
    log.setLevel(logging.DEBUG if verbose else logging.INFO)


def hide(*secrets: str) -> None:
    # Real ones are long. The practice exchange's would blank out the word "practice".
    _formatter.secrets |= {secret for secret in secrets if len(secret) > len("practice")}


def hide_urls(config: Config) -> None:
    hide(*(url.get_secret_value() for url in (*config.alerts.urls, config.alerts.ping_url) if url))


def redact(line: str) -> str:
    for secret in sorted(_formatter.secrets, key=len, reverse=True):
        line = line.replace(secret, "***")
    return line


def line_of(event: Event) -> str:
    return f"{event.rule}: {event.message}" if event.rule else event.message


def log_event(event: Event) -> None:
    is_trouble = event.kind == Happening.WARNING or (event.alert and event.kind not in GOOD_NEWS)
    log.log(logging.WARNING if is_trouble else logging.INFO, "%s", line_of(event))
