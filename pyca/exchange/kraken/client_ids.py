"""Client order ids, which are all that a lost ledger leaves behind. Their form can never change.

Kraken takes a UUID, so they are laid out as one of version 4: `tttttttt-dca1-4sss-asss-sssrrrrrrrrr`. The
t's begin the SHA-256 of the rule's name, the s's are the time of the newest slot that the order covers, and the
r's are random. One in two million of other programs' UUIDs has this form, and must then match a tag as well.
"""

import hashlib
import re
from random import Random

from pyca.exchange.kraken.wire import with_dashes
from pyca.exchange.venue import ClientId

_FORM = re.compile(r"([0-9a-f]{8})-dca1-4([01][0-9a-f]{2})-a([0-9a-f]{3})-([0-9a-f]{3})[0-9a-f]{9}")
_TEST_PREFIX = "00000000-dca0-4000-a000-"


class KrakenClientIds:
    def tag(self, rule_name: str) -> str:
        return hashlib.sha256(rule_name.encode()).hexdigest()[:8]

    def new(self, rule_name: str, slot: int, random: Random) -> str:
        time = f"{slot:09x}"
        return with_dashes(f"{self.tag(rule_name)}dca14{time[:3]}a{time[3:]}{random.getrandbits(36):09x}")

    def parse(self, client_id: str | None) -> ClientId | None:
        match = _FORM.fullmatch(client_id or "")
        return ClientId(match[1], int("".join(match.groups()[1:]), 16)) if match else None

    def new_test(self, random: Random) -> str:
        return f"{_TEST_PREFIX}{random.getrandbits(48):012x}"

    def is_test(self, client_id: str | None) -> bool:
        return (client_id or "").startswith(_TEST_PREFIX)
