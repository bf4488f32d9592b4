"""What the engine has to say, as types: a kind and its facts. The sentence is made last, and only shown."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import ClassVar, NamedTuple, dataclass_transform

from pyca import text
from pyca.events import Happening, Trouble
from pyca.rules.book import Book
from pyca.rules.waits import Wait


class Voice(NamedTuple):
    exchange: str
    zone: tzinfo

    def time(self, moment: float) -> str:
        return text.local_time(moment, self.zone)


@dataclass_transform(frozen_default=True)
class _Facts:
    """Each subclass is a frozen dataclass."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)


class Reason(_Facts):
    """Why a rule is doing what it does."""

    kind: ClassVar[Wait]

    def words(self, book: Book, voice: Voice) -> str:
        raise NotImplementedError


class Notice(_Facts):
    """Something that happened to a rule."""

    kind: ClassVar[Happening]
    is_alert: ClassVar[bool] = False

    def words(self, book: Book, voice: Voice) -> str:
        raise NotImplementedError


class Announcement(_Facts):
    """Something that happened to the whole account."""

    kind: ClassVar[Happening]
    is_alert: ClassVar[bool] = False

    def words(self, voice: Voice) -> str:
        raise NotImplementedError


class Alarm(_Facts):
    """The start of an incident, which is an alert."""

    kind: ClassVar[Trouble]

    def words(self, voice: Voice) -> str:
        raise NotImplementedError
