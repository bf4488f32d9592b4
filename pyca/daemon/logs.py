"""The daemon's log: one line for each decision, on stderr, with no secret in it."""

import logging
import os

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
        line = super().format(record)
        for secret in sorted(self.secrets, key=len, reverse=True):
            line = line.replace(secret, "***")
        return line


_formatter = _Redacting()


def start_logging(*, verbose: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_formatter)
    # Libraries stay at warnings: their debug lines quote URLs.
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    log.setLevel(logging.DEBUG if verbose else logging.INFO)


def hide(*secrets: str) -> None:
    # Real ones are long. The practice exchange's would blank out the word "practice".
    _formatter.secrets |= {secret for secret in secrets if len(secret) > len("practice")}


def log_event(event: Event) -> None:
    is_good_news = event.kind == "filled" or event.kind.endswith("_over")
    is_trouble = event.kind == "warning" or (event.alert and not is_good_news)
    message = f"{event.rule}: {event.message}" if event.rule else event.message
    log.log(logging.WARNING if is_trouble else logging.INFO, "%s", message)
