"""Client order ids, which are all that a lost ledger leaves behind. Their form can never change.

`pyca-<tag>-<slot>-<random>`: ten hex digits of the SHA-256 of the rule's name, nine of the time of the
newest slot that the order covers, and ten random ones. That is Gemini's limit of 36 characters.
"""

import hashlib
import re
from random import Random
from typing import NamedTuple

_FORM = re.compile(r"pyca-([0-9a-f]{10})-([0-9a-f]{9})-[0-9a-f]{10}")


class ClientId(NamedTuple):
    tag: str
    slot: int


def rule_tag(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:10]


def new_client_id(name: str, slot: int, random: Random) -> str:
    return f"pyca-{rule_tag(name)}-{slot:09x}-{random.getrandbits(40):010x}"


def parse_client_id(client_id: str | None) -> ClientId | None:
    match = _FORM.fullmatch(client_id or "")
    return ClientId(match[1], int(match[2], 16)) if match else None
