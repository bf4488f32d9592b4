"""[[withdraw]] as `pyca check` reads it."""

import json

import pytest

from pyca.config.withdrawals import NETWORKS
from tests.withdrawals.world import ETH_HOME, HOME, eth_table, table
from tests.world import GEMINI, rule

TESTNET = "tb1qw508d6qejxtdg4y5r3zarvary0c5xw7kxpjzsx"
# Published examples and well-known accounts.
VERIFIED = [
    *(("bitcoin", each) for each in (HOME, HOME.upper(), TESTNET, "1BvBMSEYstWetqTFn5Au4m4GFg7xJaNVN2")),
    ("bitcoin", "3J98t1WpEZ73CNmQviecrnyiWrnqRhWNLy"),
    ("bitcoin", "bc1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vqzk5jj0"),
    ("bitcoincash", "bitcoincash:qpm2qsznhks23z7629mms6s4cwef74vcwvy22gdx6a"),
    ("bitcoincash", "qpm2qsznhks23z7629mms6s4cwef74vcwvy22gdx6a"),
    ("litecoin", "ltc1qw508d6qejxtdg4y5r3zarvary0c5xw7kgmn4n9"),
    ("litecoin", "LVg2kJoFNg45Nbpy53h7Fe1wKyeXVRhMH9"),
    ("dogecoin", "DH5yaieqoZN36fDVciNyRueRGvGLR3mr7L"),
    ("zcash", "t3Vz22vK5z2LcKEdg16Yv4FFneEL1zg9ojd"),
    *((network, ETH_HOME) for network in ("ethereum", "arbitrum", "optimism", "base", "avalanche")),
    ("xrpl", "rHb9CJAWyB4rj91VRWn96DkukG4bwdtyTh"),
    ("cosmos", "cosmos1fl48vsnmsdzcv85q5d2q4z5ajdha8yu34mf0eh"),
    ("polkadot", "15oF4uVJwmo4TdGW7VfQxNLavjCXviqxT9S1MgbjMNHr6Sp5"),
    ("tezos", "tz1VSUr8wwNhLAzempoch5d6hLRiTh8Cjcjb"),
]
UNVERIFIED = [
    ("ethereum", ETH_HOME.lower()),
    ("solana", "So11111111111111111111111111111111111111112"),
    ("filecoin", "f17uoq6tp427uzv7fztkbsnn64iwotfrristwpryy"),
]


def on(network, address):
    return [table(coin=NETWORKS[network].coin, network=network, address=address)]


def test_every_network_has_an_example():
    assert {network for network, _ in VERIFIED + UNVERIFIED} == set(NETWORKS)


@pytest.mark.parametrize(("network", "address"), VERIFIED)
def test_an_address_is_verified_and_a_typo_in_it_is_caught(run, network, address):
    report = json.loads(run("check --json", withdraw=on(network, address)))
    assert (report["withdrawals"][0]["verified"], report["warnings"]) == (True, [])
    typo = address[:-8] + ("3" if address[-8] == "2" else "2") + address[-7:]
    assert "`address` is not a valid" in run("check", 78, withdraw=on(network, typo))


@pytest.mark.parametrize(("network", "address"), UNVERIFIED)
def test_check_says_when_it_cannot_verify(run, network, address):
    assert "cannot verify" in run("check", withdraw=on(network, address))


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ([table(address=ETH_HOME)], "belongs to the ethereum network"),
        ([eth_table(address=HOME)], "belongs to the bitcoin network"),
        (on("litecoin", "3J98t1WpEZ73CNmQviecrnyiWrnqRhWNLy"), "belongs to the bitcoin network"),
        ([eth_table(address="0x" + "0" * 40)], "not a valid ethereum address"),
        ([eth_table(address=int(ETH_HOME, 16))], "withdraw ETH: `address` must be text in quotes"),
        ([table(address="bc1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vqh2y7hd")], "not a valid"),
        ([table(address="bc1gmk9yu")], "not a valid"),
        ([table(address=f"bitcoin:{HOME}?amount=1")], "the address alone"),
        ([table(address=f"{HOME}\u200b")], "the address alone"),
        ([table(address="xpub661MyMwAqRbcF")], "extended key"),
        ([table(address=None)], "`address` is missing"),
        (
            [table(network=None)],
            "`network` is missing, and Gemini needs it; write the one that your wallet names",
        ),
        ([table(netwrk="bitcoin", network=None)], "did you mean `network`"),
        ([table(network="btc")], 'did you mean "bitcoin"'),
        ([table(network="../v1")], "not a network that pyca knows"),
        ([table(network="ethereum", address=ETH_HOME)], 'write network = "bitcoin"'),
        ([table(coin="USDC")], "carries only BTC"),
        ([table(coin="USD")], "not bank money"),
        ([table(memo="savings")], "has no memos"),
        ([on("xrpl", "r")[0] | {"memo": "savings"}], "destination tag"),
        ([on("cosmos", "c")[0] | {"memo": ""}], "`memo` must be 1 to 256"),
        ([table(above=2000)], "a number and its currency"),
        ([table(above="2,000 USD")], "a number and its currency"),
        ([table(above="0 USD")], "`above` must be above 0"),
        ([table(above="1 ETH")], "give it in BTC"),
        ([table(max_fee=0.5)], "`max_fee` must be a percentage"),
        ([table(keep=-1)], "`keep` must not be negative"),
        ([table(adress="x")], "did you mean `address`"),
        ([table(), table(coin="btc")], "two [[withdraw]] tables have BTC"),
        (table(), "double brackets"),
    ],
)
def test_a_mistake_is_named(run, tables, words):
    assert words in run("check", 78, withdraw=tables)


def test_a_live_config_refuses_a_test_network(run):
    live = GEMINI | {"environment": "live"}
    assert "test network" in run("check", 78, gemini=live, withdraw=[table(address=TESTNET)])


def test_keep_is_required_where_a_rule_spends_the_coin(run):
    assert 'rule "btc" sells BTC' in run("check", 78, sell=[rule()], withdraw=[table()])
    paying = {"buy": [rule(symbol="ethbtc")], "limits": {"BTC": {"per_day": 100}}}
    assert "pays with BTC" in run("check", 78, **paying, withdraw=[table()])
    assert "leaves 0.5 BTC" in run("check", sell=[rule()], withdraw=[table(keep=0.5)])
