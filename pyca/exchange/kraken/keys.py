"""What a key's settings at Kraken mean for pyca."""

from collections.abc import Iterator

from pyca.exchange import Remark, Role
from pyca.exchange.kraken import refusals
from pyca.exchange.kraken.replies import KeyInfo
from pyca.text import iso

TO_READ = ("query-funds", "query-open-trades", "query-closed-trades")
TO_TRADE = (*TO_READ, "modify-trades")  # which lets it cancel too
WITHDRAWS = "withdraw-funds"
TO_WITHDRAW = ("query-funds", WITHDRAWS)
_TO_EDIT_ADDRESSES = frozenset({"add-withdraw-address", "update-withdraw-address"})
_IN_SETTINGS = "in Kraken's API settings"


def roles_of(key: KeyInfo) -> frozenset[Role]:
    roles = {Role.FUND_MANAGER} if WITHDRAWS in key.permissions else set()
    if key.permissions.issuperset(TO_READ):
        roles.add(Role.TRADER if key.permissions.issuperset(TO_TRADE) else Role.AUDITOR)
    return frozenset(roles)


def address_fault(key: KeyInfo) -> Remark | None:
    if not key.permissions & _TO_EDIT_ADDRESSES:
        return None
    cause = "the key can add or change withdrawal addresses, which then skip Kraken's check by email"
    return Remark("roles", "fail", cause, f"take that permission away {_IN_SETTINGS}")


def remarks_on(key: KeyInfo, tier: str) -> Iterator[Remark]:
    if key.expires_at:
        cause = f"the key expires on {iso(float(key.expires_at))[:10]}, and trading stops then"
        yield Remark("key", "warn", cause, f"remove its expiry {_IN_SETTINGS}")
    if key.has_query_range:
        error = refusals.history_limited()
        yield Remark("key", "fail", error.cause, error.fix)
    if key.nonce_window:
        cause = "the key has a nonce window, so Kraken could carry out a request twice"
        yield Remark("nonce", "warn", cause, f"set its nonce window to 0 {_IN_SETTINGS}")
    else:
        yield Remark("nonce", "ok", "the key takes pyca's nonces, and has no nonce window")
    if fault := address_fault(key):
        yield fault
    yield Remark("account", "ok", f'pyca keeps to the rate limits of tier = "{tier}"')
