"""A World that writes down what happens in it."""

import re
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation

from pyca import text
from pyca.model import DAY
from tests.world import START, World

# What names a row, by its table. Rules are named by their books.
_KEYS = {
    "books": ("id",),
    "names": ("name",),
    "grants": ("rule_id", "slot"),
    "orders": ("client_id",),
    "fills": ("trade_id",),
    "incidents": ("name",),
    "marks": ("symbol",),
    "facts": ("name",),
}
_NOTHING = (None, "", "0", 0)
_CLIENT_ID = re.compile(r"pyca-\w+-\w+-\w+")
_SHORT = 30


def _time(moment):
    return datetime.fromtimestamp(moment, UTC).strftime("%m-%d %H:%M:%S")


class Story(World):
    def __init__(self, tell, *buys, **settings):
        super().__init__(*buys, **settings)
        self._tell = tell
        self._rows, self._aliases, self._sentences = {}, {}, set()
        self._events_seen = self._phases_seen = 0

    def begun(self, fill=False):
        """Past the start, which the first story tells."""
        return self.skip(self.venue.settle_time + 1, step=61, fill=fill)

    def skip(self, seconds, step, fill=False):
        """Run, and leave it out of the transcript."""
        super().run(seconds, step, fill)
        self._look()
        self._sentences.clear()
        return self

    def run(self, seconds, step=6, fill=False):
        super().run(seconds, step, fill)
        return self.look()

    def look(self):
        self._tell(self._look())
        return self

    def restore(self, disk):
        super().restore(disk)
        self._phases_seen = len(self._read("phases"))
        self._rows = {(table, self._key(table, row)): row for table in _KEYS for row in self._read(table)}

    def _look(self):
        lines = [*self._happenings(), self._summary(), *(f"    {line}" for line in self._changes())]
        return [_CLIENT_ID.sub(self._alias, line).replace("737000000000000", "#") for line in lines]

    def _alias(self, client_id):
        slot = _time(self.venue.client_ids.parse(client_id[0]).slot)
        if client_id[0] not in self._aliases:
            self._aliases[client_id[0]] = f"<{len(self._aliases) + 1}>"
            return f"<{len(self._aliases)} of {slot}>"
        return self._aliases[client_id[0]]

    def _happenings(self):
        events, phases = self.events[self._events_seen :], self._read("phases")[self._phases_seen :]
        self._events_seen, self._phases_seen = len(self.events), self._phases_seen + len(phases)
        lines = [
            (each.time, f"{'ALERT ' * each.alert}{each.rule or '*'} {each.kind}: {self._once(each.message)}")
            for each in events
        ]
        # An event that begins a phase already says all of it.
        told = {(event.time, event.message) for event in events}
        lines += [
            (each["since"], f"({self._name(each['rule_id'])} {each['kind']}: {self._once(each['reason'])})")
            for each in phases
            if (each["since"], each["reason"]) not in told
        ]
        return [f"{_time(time)} {line}" for time, line in sorted(lines, key=lambda line: line[0])]

    def _summary(self):
        calls = [f"{name} {count}" for name, count in self._asked().items()]
        self.calls.clear()
        parts = [f"asked for {', '.join(calls) or 'nothing'}", *self.engine.problems(), self.engine.trouble]
        if START < (until := self.engine.idle_until()) < START + 999 * DAY:
            parts.append(f"quiet until {_time(until)}")
        return f"{_time(self.time.now())} -- {'; '.join(map(self._once, filter(None, parts)))}"

    def _asked(self):
        asked = Counter()
        for path in sorted(path for path in self.calls if path.startswith("/")):
            asked[re.sub("/order/|/symbols/", "/", path).split("/")[2]] += self.calls[path]
        return asked

    def _changes(self):
        rows = {(table, self._key(table, row)): row for table in _KEYS for row in self._read(table)}
        for (table, key), row in rows.items():
            before = self._rows.get((table, key))
            changed = [
                f"{column}={self._show(value)}"
                for column, value in row.items()
                if column not in _KEYS[table]
                and (value not in _NOTHING if before is None else value != before[column])
            ]
            if changed:
                yield f"{table[:-1]} {key}: {' '.join(changed)}"
        yield from (f"{table[:-1]} {key}: gone" for table, key in self._rows if (table, key) not in rows)
        self._rows = rows

    def _key(self, table, row):
        return " ".join(self._show(row[column]) for column in _KEYS[table])

    def _name(self, rule_id):
        return self.ledger.books[rule_id].name

    def _read(self, table):
        cursor = self.disk.execute(f"SELECT * FROM {table} ORDER BY rowid")
        columns = [column[0] for column in cursor.description]
        return [dict(zip(columns, row, strict=True)) for row in cursor]

    def _show(self, value):
        try:
            number = Decimal(str(value))
        except InvalidOperation:
            return f'"{self._once(value)}"' if " " in str(value) or value == "" else str(value)
        return _time(float(number)) if abs(number - START) < 999 * DAY else text.plain(number)

    def _once(self, sentence):
        """A sentence that this story has already shown whole is cut short."""
        is_known = sentence in self._sentences and len(sentence) > _SHORT
        self._sentences.add(sentence)
        return f"{sentence[:_SHORT]}…" if is_known else sentence
