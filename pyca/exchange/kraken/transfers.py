"""The Transfers protocol, spoken to Kraken. It has no call that adds an address."""

from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from pathlib import Path

from pyca.clock import Clock
from pyca.config.credentials import Credentials
from pyca.config.settings import Kraken
from pyca.exchange import KeyRefused, RetryLater, Role, RoleMissing
from pyca.exchange.http import Transport
from pyca.exchange.kraken import keys, refusals, replies, transfer_replies
from pyca.exchange.kraken.client import connect
from pyca.exchange.kraken.transfer_replies import SavedAddress
from pyca.exchange.transfers import ApprovedAddress, Destination, Fee, Funds, Listing, Receipt
from pyca.model import Quote, exact_arithmetic
from pyca.text import plain

_LIST_LENGTH = 500


class KrakenTransfers:
    """Kraken shows saved addresses and withdrawals only to a key that can withdraw."""

    def __init__(
        self,
        settings: Kraken,
        clock: Clock,
        credentials: Credentials,
        transport: Transport | None = None,
        nonce_file: Path | None = None,
        *,
        with_trading_key: bool = False,
    ) -> None:
        self._session, self._names = connect(settings, clock, credentials, transport, nonce_file)
        self._saved: dict[str, list[SavedAddress]] = {}  # by coin, as last read

    def now(self) -> float:
        return self._session.checked_times()[1]

    def roles(self) -> frozenset[Role]:
        return keys.roles_of(self._key())

    def check_key(self) -> None:
        key = self._key()
        if missing := [each for each in keys.TO_WITHDRAW if each not in key.permissions]:
            raise RoleMissing(
                "Permission denied",
                f"the withdrawal key lacks {refusals.labels(missing)}",
                fix=f"in Kraken's API settings, give it {refusals.labels(keys.TO_WITHDRAW)}, and nothing else",
            )
        if fault := keys.address_fault(key):
            raise KeyRefused("address book", fault.detail, fix=fault.fix)
        if key.has_query_range:
            raise refusals.history_limited("a withdrawal and send")

    def quote(self, symbol: str) -> Quote:
        listing = self._names.of_symbol(symbol)
        return self._session.get("Ticker", {"pair": listing.id}, partial(replies.quote, listing))

    def funds(self, coin: str) -> Funds:
        return self._session.post("BalanceEx", {}, partial(transfer_replies.funds, self._names, coin))

    def approved_addresses(self, coin: str, network: str) -> Sequence[ApprovedAddress]:
        parse = partial(transfer_replies.saved_addresses, self._names, coin)
        saved = self._session.post("WithdrawAddresses", {"asset": self._names.asset_id(coin)}, parse)
        self._saved[coin] = [each for each in saved if transfer_replies.may_be_on(network, each.method)]
        return [each.entry for each in self._saved[coin]]

    def withdrawals(self, since: float, coin: str | None = None) -> Listing:
        terms: dict[str, object] = {"limit": _LIST_LENGTH}
        terms |= {"start": int(since)} if since >= 1 else {}
        terms |= {"asset": self._names.asset_id(coin)} if coin else {}
        rows = self._session.post("WithdrawStatus", terms, partial(transfer_replies.withdrawals, self._names))
        rows.sort(key=lambda each: each.time)
        return Listing(rows, since if len(rows) < _LIST_LENGTH else rows[0].time)

    def fee(self, to: Destination, amount: Decimal) -> Fee:
        self._refuse_to_choose_a_network(to)
        return self._session.post("WithdrawInfo", self._terms(to, amount), partial(transfer_replies.fee, to))

    def withdraw(self, to: Destination, amount: Decimal, fee: Decimal, transfer_id: str) -> Receipt:
        """Kraken takes its fee out of the sum that it is given, and has no place for `transfer_id`."""
        with exact_arithmetic():
            terms = self._terms(to, amount + fee) | {"address": to.address, "max_fee": plain(fee)}
        return Receipt(self._session.post_once("Withdraw", terms, transfer_replies.refid), amount, None)

    def _key(self) -> replies.KeyInfo:
        return self._session.post("GetApiKeyInfo", {}, replies.key_info)

    def _terms(self, to: Destination, amount: Decimal) -> dict[str, object]:
        return {"asset": self._names.asset_id(to.coin), "key": to.name, "amount": plain(amount)}

    def _refuse_to_choose_a_network(self, to: Destination) -> None:
        saved = self._saved.get(to.coin, ())
        methods = {each.method for each in saved if each.entry.address.lower() == to.address.lower()}
        if len(methods) > 1:
            raise RetryLater(
                f"Kraken has {to.address} saved for several networks ({'; '.join(sorted(methods))})",
                fix="write the one that you mean as `network`, or remove the others on Kraken",
            )
