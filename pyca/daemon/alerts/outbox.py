"""What is still to be sent to each target, kept in a file so that a restart neither loses nor repeats it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from pyca import text
from pyca.config.state import Mode, StatePaths
from pyca.daemon.alerts.delivery import Message, Tone, title_of
from pyca.daemon.logs import log
from pyca.files import write_whole

MOST_WAITING = 500  # for each target
_LONGEST_BODY = 1900  # characters; Discord takes 2,000
_VERSION = 1


@dataclass(frozen=True, slots=True)
class Note:
    subject: str
    text: str
    tone: Tone
    is_routine: bool = False  # dropped first, when a target stays dead


@dataclass(slots=True)
class Queue:
    notes: list[Note] = field(default_factory=list)
    dropped: int = 0

    def add(self, note: Note) -> None:
        self.notes.append(note)
        if len(self.notes) > MOST_WAITING:
            self.notes.remove(next((each for each in self.notes if each.is_routine), self.notes[0]))
            self.dropped += 1

    def next_batch(self) -> "Queue":
        """The oldest notes that fit in one message."""
        batch, room = Queue(dropped=self.dropped), _LONGEST_BODY
        for note in self.notes:
            room -= len(note.text) + 2
            if room < 0 and batch.notes:
                break
            batch.notes.append(note)
        return batch

    def remove(self, batch: "Queue") -> None:
        # By identity: two alerts can read the same, and some of the batch may have been dropped meanwhile.
        sent = set(map(id, batch.notes))
        self.notes = [note for note in self.notes if id(note) not in sent]
        self.dropped -= batch.dropped

    def message(self, mode: Mode) -> Message:
        subjects = list(dict.fromkeys(note.subject for note in self.notes))
        subject = ", ".join(subjects[:3]) + (" and more" if subjects[3:] else "")
        if len(self.notes) > 1:
            subject += f" ({len(self.notes)} alerts)"
        lines = [note.text for note in self.notes]
        if self.dropped:
            lines.append(f"{text.counted(self.dropped, 'older alert')} could not be kept; see the log.")
        has_warning = any(note.tone == "warning" for note in self.notes)
        return Message(
            title_of(mode, subject), "\n\n".join(lines), "warning" if has_warning else self.notes[-1].tone
        )


@dataclass(slots=True)
class Outbox:
    version: Literal[1] = 1
    queues: dict[str, Queue] = field(default_factory=dict)  # by the target's fingerprint, never its URL
    newest_event: tuple[int, float] = (0, 0.0)  # the id and time up to which the ledger has been taken in
    digested_until: float | None = None
    last_crash: tuple[str, float] = ("", 0.0)


_FORMAT = TypeAdapter(Outbox)


class OutboxFile:
    def __init__(self, paths: StatePaths) -> None:
        self._path: Path = paths.file("alerts.json")
        self._saved: bytes | None = None
        self._is_newer = False

    def load(self) -> Outbox:
        try:
            content = self._path.read_bytes()
            if json.loads(content)["version"] > _VERSION:
                log.warning("%s is from a newer pyca, and is left alone", self._path)
                self._is_newer = True
                return Outbox()
            self._saved = content
            return _FORMAT.validate_json(content)
        except FileNotFoundError:
            return Outbox()
        except (OSError, ValueError, LookupError, TypeError):
            log.warning("%s cannot be read; alerts that were waiting in it are in the log only", self._path)
            return Outbox()

    def save(self, outbox: Outbox) -> None:
        """On a full disk alerts go out from memory, and the next call tries again."""
        content = _FORMAT.dump_json(outbox)
        if self._is_newer or content == self._saved or not (outbox.queues or self._saved):
            return
        try:
            write_whole(self._path, content)
            self._saved = content
        except OSError as error:
            log.debug("the waiting alerts were not saved: %s", error.strerror)
