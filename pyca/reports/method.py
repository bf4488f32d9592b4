"""The order in which sales use up lots. It stands alone so that `pyca --help` loads no more."""

from enum import StrEnum


class Method(StrEnum):
    FIFO = "fifo"  # the oldest lot first
    LIFO = "lifo"  # the newest
    HIFO = "hifo"  # the one that cost most for each coin
