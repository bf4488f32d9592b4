"""Kraken's withdrawal calls. Withdraw takes no id, so the same request made twice pays twice."""

from decimal import Decimal
from math import inf

from pyca.config.withdrawals import NETWORKS
from pyca.exchange import Refused
from pyca.exchange.kraken.practice import documents, terms
from pyca.exchange.kraken.practice.documents import Document
from pyca.exchange.kraken.practice.terms import KrakenError, Terms
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.paper.transfers import PaperAddress, PaperTransfer, PaperTransfers
from pyca.model import ZERO
from pyca.text import plain

_METHODS = {"ethereum": "Ether (Hex)", "arbitrum": "Ether - Arbitrum One"}


class Funding:
    """`memos` holds the tag that is saved with an address."""

    def __init__(self, exchange: PaperExchange) -> None:
        self.account = PaperTransfers(exchange)
        self.memos: dict[str, str] = {}
        self._exchange = exchange

    def addresses(self, given: Terms) -> object:
        coins = [self._coin(given)] if "asset" in given else self._coins()
        return [
            {
                "address": entry.address,
                "asset": documents.short_name(coin),
                "method": _method(entry.network),
                "key": _key(entry),
                "verified": self.account.is_active(entry),
                **({"tag": self.memos[entry.address]} if entry.address in self.memos else {}),
            }
            for coin in coins
            for entry in self._saved_for(coin)
        ]

    def info(self, given: Terms) -> object:
        coin, entry, amount = self._request(given)
        fee, free = self.account.fees[coin], self.account.withdrawable(coin, self._exchange.balances()[coin])
        figures = {"limit": max(free - fee, ZERO), "amount": amount - fee, "fee": fee}
        return {"method": _method(entry.network)} | {key: plain(each) for key, each in figures.items()}

    def withdraw(self, given: Terms) -> object:
        coin, entry, amount = self._request(given)
        if not self.account.is_active(entry):  # only here: Kraken does not say that an estimate checks it
            raise KrakenError("EFunding:Unknown withdraw key")
        if given.get("address", entry.address) != entry.address:
            raise KrakenError("EFunding:Invalid withdrawal address")
        if "max_fee" in given and self.account.fees[coin] > terms.decimal(given, "max_fee"):
            raise KrakenError("EFunding:Max fee exceeded")
        to = (entry.network, entry.address, self.memos.get(entry.address))
        try:
            paid = self.account.withdraw(coin, amount - self.account.fees[coin], *to)
        except Refused as refusal:
            said = "Insufficient funds" if refusal.reason == "InsufficientFunds" else "Invalid amount"
            raise KrakenError(f"EFunding:{said}") from None
        return {"refid": documents.txid("F", paid.number)}

    def status(self, given: Terms) -> object:
        coin = self._coin(given) if "asset" in given else None
        start, end = terms.decimal(given, "start", 0), terms.decimal(given, "end", 0) or inf
        rows = [
            self._row(each)
            for each in reversed(self.account.listed())
            if each.address and coin in (None, each.coin) and start <= int(each.time) <= end
        ]
        return rows[: int(terms.decimal(given, "limit", 500))]

    def _row(self, paid: PaperTransfer) -> Document:
        is_complete = paid.complete_from <= self._exchange.clock.now()
        return {
            "method": _method(str(paid.network)),
            "network": str(paid.network).title(),
            "aclass": "currency",
            "asset": documents.asset_id(paid.coin),
            "refid": documents.txid("F", paid.number),
            "txid": f"{paid.number:064x}" if is_complete else None,
            "info": paid.address,
            "amount": plain(paid.amount),
            "fee": plain(paid.fee),
            "time": int(paid.time),
            "status": "Success" if is_complete else "Pending",
            "key": f"{paid.network} {str(paid.address)[-8:]}",
        }

    def _request(self, given: Terms) -> tuple[str, PaperAddress, Decimal]:
        coin = self._coin(given)
        for entry in self._saved_for(coin):
            if _key(entry) == given.get("key"):
                return coin, entry, terms.decimal(given, "amount")
        raise KrakenError("EFunding:Unknown withdraw key")

    def _saved_for(self, coin: str) -> list[PaperAddress]:
        """A coin with no network of its own can go on any that carries tokens."""
        homes = [name for name, network in NETWORKS.items() if network.coin == coin]
        others = [name for name, network in NETWORKS.items() if not network.has_tokens]
        return [
            each
            for each in self.account.addresses
            if (each.network in homes if homes else each.network not in others)
        ]

    def _coins(self) -> list[str]:
        return sorted({market.base for market in self._exchange.markets.values()})

    def _coin(self, given: Terms) -> str:
        for coin in self._coins():
            if given.get("asset") in (coin, documents.short_name(coin), documents.asset_id(coin)):
                return coin
        raise KrakenError("EFunding:Unknown asset")


def _key(entry: PaperAddress) -> str:
    return f"{entry.network} {entry.address[-8:]}"


def _method(network: str) -> str:
    return _METHODS.get(network, network.title())
