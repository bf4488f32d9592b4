"""Kraken's JSON about withdrawals, as pyca's records."""

import re
from typing import NamedTuple

from pyca.config.withdrawals import NETWORKS
from pyca.exchange.http.documents import (
    Row,
    Unreadable,
    any_word_in,
    as_list,
    as_row,
    finite_number,
    number_in,
    quotable,
    word_in,
)
from pyca.exchange.kraken import replies
from pyca.exchange.kraken.names import Names
from pyca.exchange.transfers import ApprovedAddress, Destination, Fee, Funds, ListedWithdrawal
from pyca.model import ZERO

# Words by which the name of a withdrawal method, such as "Ether - Arbitrum One", gives its network away.
_WORDS = {
    **dict.fromkeys(("arbitrum", "arb"), "arbitrum"),
    **dict.fromkeys(("optimism", "op"), "optimism"),
    **dict.fromkeys(("avalanche", "avax"), "avalanche"),
    **dict.fromkeys(("solana", "spl"), "solana"),
    "base": "base",
    "erc20": "ethereum",
    **dict.fromkeys(("polygon", "linea", "zksync", "ink", "unichain", "nova", "lightning"), "another"),
    **dict.fromkeys(("kbtc", "tron", "trc20", "bsc", "bep20"), "another"),
}
# These share Ethereum's addresses, and a method that names no network may be Ethereum's.
_ALWAYS_NAMED = ("arbitrum", "optimism", "base", "avalanche")


class SavedAddress(NamedTuple):
    entry: ApprovedAddress
    method: str


def may_be_on(network: str, method: str) -> bool:
    """One address can be saved for several networks, and Kraken publishes no list of their names."""
    if network not in NETWORKS:
        return True
    named = {_WORDS[word] for word in re.findall(r"[a-z0-9]+", method.lower()) if word in _WORDS}
    return named == {network} if named else network not in _ALWAYS_NAMED


def funds(names: Names, coin: str, result: object) -> Funds:
    """Only `fee` learns of a hold on withdrawals, as after a deposit by card."""
    available = replies.balances(names, result)[coin]
    return Funds(replies.balances(names, result, with_held=True)[coin], available, max(available, ZERO))


def saved_addresses(names: Names, coin: str, result: object) -> list[SavedAddress]:
    found = []
    for row in map(as_row, as_list(result)):
        address, name = _text(row, "address"), _text(row, "key")
        if address and name and names.currency(word_in(row, "asset")) == coin:
            memo = _text(row, "tag") or _text(row, "memo")
            entry = ApprovedAddress(address, row.get("verified") is True, name=name, memo=memo)
            found.append(SavedAddress(entry, quotable(_text(row, "method") or "", ())))
    return found


def withdrawals(names: Names, result: object) -> list[ListedWithdrawal]:
    return [_withdrawal(names, as_row(row)) for row in as_list(result)]


def _withdrawal(names: Names, row: Row) -> ListedWithdrawal:
    asset = any_word_in(row, "asset")
    status = "Failure" if row.get("status-prop") == "canceled" else row.get("status")
    return ListedWithdrawal(
        time=replies.time_in(row, "time"),
        coin=asset and names.currency(asset),
        amount=finite_number(row.get("amount")),
        fee=finite_number(row.get("fee")),
        address=_text(row, "info"),
        exchange_id=any_word_in(row, "refid"),
        tx_hash=quotable(_text(row, "txid") or "", ()) or None,
        is_pending=status not in ("Success", "Failure"),
        has_failed=status == "Failure",
    )


def fee(to: Destination, result: object) -> Fee:
    row = as_row(result)
    if (amount := number_in(row, "fee")) < 0:
        raise Unreadable("`fee` is below zero")
    return Fee(amount, to.coin, finite_number(row.get("limit")))


def refid(result: object) -> str:
    return word_in(as_row(result), "refid")


def _text(row: Row, key: str) -> str | None:
    return str(value) or None if type(value := row.get(key)) in (str, int) else None
