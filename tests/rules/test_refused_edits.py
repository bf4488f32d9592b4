"""An edit that could trade a slot twice, or mix two rules' books, is refused with its fix."""

from dataclasses import replace
from pathlib import Path

import pytest

from pyca.config.loading import parse_config
from pyca.errors import ConfigError
from pyca.model import Side
from pyca.rules.edits import match_books
from tests.rules.makers import book_with
from tests.world import rule

BTC = book_with(spent=50)
BOOKS = {
    "btc": BTC,
    "old": BTC,
    "core/btcusd": replace(BTC, id=2, name="core/btcusd"),
    "coins": replace(BTC, id=3, name="coins", side=Side.SELL, in_coins=True),
    "cash": replace(BTC, id=4, name="cash", side=Side.SELL),
}
NEW_RULE = "keep it with enabled = false, and add a rule with a new name"


@pytest.mark.parametrize(
    ("document", "cause", "fix"),
    [
        (
            {"buy": [rule(), rule("old")]},
            '"btc" and "old" are two names of one rule in the ledger',
            "give the new rule a name that has not been used",
        ),
        (
            {"buy": [rule(was="cash")]},
            'rule "btc": `was` would merge the books of "btc" and "cash"',
            "remove it",
        ),
        (
            {"buy": [rule("core", symbol=None, weights={"btcusd": 1})]},
            'basket "core" trades btcusd as "core/btcusd", which is the name of an earlier rule',
            'to carry on its books, add was = { btcusd = "core/btcusd" }; if not, rename the basket',
        ),
        (
            {"sell": [rule()]},
            'rule "btc" is a buy of btcusd in the ledger, and its side and `symbol` cannot change',
            "give the new rule a new name",
        ),
        (
            {"sell": [rule("coins")]},
            'rule "coins": its books are in coins, so `amount` must stay so',
            NEW_RULE,
        ),
        (
            {"sell": [rule("cash", amount="1 BTC")]},
            'rule "cash": its books are in cash, so `amount` must stay so',
            NEW_RULE,
        ),
        (
            {"buy": [rule("new")]},
            'rule "new" looks like "btc" renamed, which would trade its slot twice',
            'if it is, add was = "btc". If not, keep "btc" with enabled = false for one start',
        ),
    ],
)
def test_the_refusal_names_the_file_the_cause_and_the_fix(document, cause, fix):
    for path, source in ((Path("my.toml"), "my.toml"), (None, "config")):
        with pytest.raises(ConfigError) as refusal:
            match_books(parse_config(document, path), BOOKS)
        assert (refusal.value.cause, refusal.value.fix) == (f"{source}: {cause}", fix)
