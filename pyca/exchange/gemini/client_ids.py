"""Client order ids, which are all that a lost ledger leaves behind. Their form can never change.

`pyca-<tag>-<slot>-<random>`: ten hex digits of the SHA-256 of the rule's name, nine of the time of the
newest slot that the order covers, and ten random ones. That is Gemini's limit of 36 characters.
"""

import hashlib
import re
from random import Random

from pyca.exchange.venue import ClientId

_FORM = re.compile(r"pyca-([0-9a-f]{10})-([0-9a-f]{9})-[0-9a-f]{10}")
_TEST_PREFIX = "pyca-test-"


class GeminiClientIds:
    def tag(self, rule_name: str) -> str:
        return hashlib.sha256(rule_name.encode()).hexdigest()[:10]

    def new(self, rule_name: str, slot: int, random: Random) -> str:
        return f"pyca-{self.tag(rule_name)}-{slot:09x}-{random.getrandbits(40):010x}"

    def parse(self, client_id: str | None) -> ClientId | None:
        match = _FORM.fullmatch(client_id or "")
        return ClientId(match[1], int(match[2], 16)) if match else None

    def new_test(self, random: Random) -> str:
        return f"{_TEST_PREFIX}{random.getrandbits(40):010x}"

    def is_test(self, client_id: str | None) -> bool:
        return (client_id or "").startswith(_TEST_PREFIX)
