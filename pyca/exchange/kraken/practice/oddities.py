"""Ways in which Kraken is known, or feared, to make things hard. Tests switch them on."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Oddities:
    lag: float = 0  # seconds before reads show a new order or trade
    after_placing: str | int | None = None  # an error, or an HTML page's status, that a good order gets
    refuses_crossing: bool = False  # with an error, in place of an id and a cancel
    drops_after: float | None = None  # seconds for which each order is `pending`, before Kraken cancels it
    cancel_delay: float = 0  # a cancel is answered `pending`, and takes effect so much later
    not_open: str = "EOrder:Unknown order"  # the answer to cancelling a finished order
    forgets_finished: bool = False  # QueryOrders leaves them out
    refuses_unknown_ids: bool = False  # QueryOrders gives an error, not a shorter list
    warning: str | None = None  # beside every result
    has_cursors: bool = True
    history_cost: int = 2
    hides_trades: bool = False
    hides_finished: bool = False  # QueryOrders leaves them out, and ClosedOrders fails
    null_balances: set[str] = field(default_factory=set)  # currencies
    garbled_trades: set[str] = field(default_factory=set)  # trade ids, whose price is null
