"""What a saver ends with: coins at the last close, plus cash."""

from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from pyca import text
from pyca.model import ZERO


class Wealth(NamedTuple):
    """A plan's and its twin's, which started with the same."""

    final: Decimal
    twin: Decimal
    currency: str

    @property
    def lead_percent(self) -> float:
        return float((self.final - self.twin) / self.twin * 100) + 0.0 if self.twin > 0 else 0.0

    def words(self) -> str:
        """As in "554.00 USD, against 676.00 USD for plain DCA: 18.0% less"."""
        final, twin = (text.money(each, self.currency) for each in (self.final, self.twin))
        if final == twin:
            return f"{final}, the same as plain DCA"
        return f"{final}, against {twin} for plain DCA: {more_or_less(self.lead_percent)}"


def added(parts: Iterable[Wealth]) -> Wealth:
    """Of one currency."""
    finals, twins, currencies = zip(*parts, strict=True)
    return Wealth(sum(finals, ZERO), sum(twins, ZERO), currencies[0])


def more_or_less(lead_percent: float) -> str:
    size = text.signed_percent(lead_percent)
    return "about the same" if size == "0.00%" else f"{size[1:]} {'more' if lead_percent > 0 else 'less'}"
