"""The daemon's log: one line for each decision, on stderr, with no secret in it."""

import logging
import os

from pyca.config.settings import Config
from pyca.events import GOOD_NEWS, Happening
from pyca.model import Event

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


def start_logging(*, verbose: bool) -> None:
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
