"""Nonces, the clock, keys, pacing and paging, against the practice exchange."""

import json
from bisect import bisect_right
from decimal import Decimal

import pytest

from pyca.config.credentials import Credentials
from pyca.exchange import ClockWrong, KeyRefused, Refused, RetryLater
from pyca.model import DAY, Side
from tests.exchange.world import KEY, SECRET, START, World, buy

both_modes = pytest.mark.parametrize("mode", ["increasing", "time"])


def strict_world(mode):
    world = World(nonce=mode)
    world.api.time_nonces_increase = True
    return world


@both_modes
def test_many_calls_in_one_second(mode):
    world = strict_world(mode)
    client = world.client(nonce=mode)
    for _ in range(5):
        client.balances()
    assert (world.clock.now(), world.statuses) == (START, {200})


@both_modes
def test_a_nonce_file_carries_over_a_restart_and_to_a_second_process(mode, tmp_path):
    world = strict_world(mode)
    world.client(tmp_path / "nonce", nonce=mode).balances()
    world.machine.error = -10
    daemon, doctor = (world.client(tmp_path / "nonce", nonce=mode) for _ in range(2))
    for _ in range(5):
        assert daemon.place(buy()).is_live
        assert doctor.roles() == {"Trader"}
    assert world.statuses == {200}


@both_modes
@pytest.mark.parametrize(("before", "after"), [(0, -10), (29, -29)])
def test_without_a_file_reads_find_the_floor(mode, before, after):
    world = strict_world(mode)
    world.machine.error = before
    world.client(nonce=mode).balances()
    world.machine.error = after
    daemon, doctor = world.client(nonce=mode), world.client(nonce=mode)
    for _ in range(50):
        world.clock.sleep(0.05)
        daemon.open_orders()
        assert daemon.place(buy()).is_live
        world.clock.sleep(0.05)
        doctor.balances()


def test_a_placement_that_loses_a_nonce_race_is_refused_and_not_resent():
    world = World(nonce="increasing")
    client = world.client()
    world.api.last_nonces[KEY] = (START + 10) * 1000
    with pytest.raises(Refused) as refusal:
        client.place(buy())
    assert not isinstance(refusal.value, KeyRefused)
    assert (world.paths.count("/v1/order/new"), world.exchange.all_orders()) == (1, [])
    assert client.place(buy()).is_live


@pytest.mark.parametrize("call", [lambda client: client.balances(), lambda client: client.place(buy())])
def test_a_key_once_used_with_far_larger_nonces_gets_advice(call):
    world = World(nonce="increasing")
    world.api.last_nonces[KEY] = START * 10**9
    client = world.client()
    for _ in range(10):
        with pytest.raises(KeyRefused, match="make a new key"):
            call(client)
    assert max(payload["nonce"] for payload in world.payloads) < (world.clock.now() + 135) * 1000


@pytest.mark.parametrize(
    "content",
    [
        "",
        "\0\0",
        "[]",
        '{"version": 1, "milliseconds": 1e999}',
        f'{{"version": 1, "milliseconds": {10**18}}}',
    ],
)
def test_a_damaged_nonce_file_cannot_spoil_the_key(tmp_path, content):
    (tmp_path / "nonce").write_text(content)
    world = World()
    world.client(tmp_path / "nonce").balances()
    assert world.api.last_nonces[KEY] == START * 1000
    assert json.loads((tmp_path / "nonce").read_text()) == {"version": 1, "milliseconds": START * 1000}


def test_an_unwritable_or_newer_nonce_file_stops_nothing(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "newer").write_text('{"version": 2}')
    for path in ("folder", "newer", "newer/below"):
        assert World().client(tmp_path / path).place(buy()).is_live
    assert (tmp_path / "newer").read_text() == '{"version": 2}'


@both_modes
def test_a_wrong_clock_signs_nothing_and_a_corrected_one_trades(mode, tmp_path):
    world = strict_world(mode)
    client = world.client(tmp_path / "nonce", nonce=mode)
    world.machine.error = 2
    assert client.clock_skew() == pytest.approx(2, abs=0.5)
    for error, words in [(45, r"4\ds ahead of"), (-45, r"4\ds behind"), (365 * DAY, r"36\dd")]:
        world.machine.error = error
        for call in (client.clock_skew, client.balances, lambda: client.place(buy())):
            with pytest.raises(ClockWrong, match=f"clock is {words}"):
                call()
    assert world.payloads == []
    world.machine.error = 0
    assert client.place(buy()).is_live
    assert world.statuses == {200}


def test_the_clock_is_probed_only_when_the_reading_does_not_fit():
    world = World()
    client = world.client()
    client.quote("btcusd")
    world.clock.sleep(DAY)
    world.machine.error = 20
    assert client.clock_skew() == pytest.approx(20, abs=0.5)
    assert len(world.calls) == 1

    # A suspended machine: true time and the wall clock moved on, and the monotonic clock did not.
    world.api.clock = world.machine
    world.machine.error = 3600
    assert abs(client.clock_skew()) <= 0.5
    assert len(world.calls) == 2


@pytest.mark.parametrize(
    ("api", "credentials", "settings", "advice"),
    [
        ({}, (KEY, "other"), {}, "secret is not this key's"),
        ({}, ("account-old", SECRET), {}, "revoked; make a new key"),
        ({"nonce": "time"}, None, {}, 'nonce = "time"'),
        ({"nonce": "increasing"}, None, {"nonce": "time"}, 'nonce = "increasing"'),
        ({"key": "master-a"}, None, {}, "master key; set gemini.account"),
        ({"key": "master-a"}, None, {"account": "savings"}, "no account of that name"),
        ({}, None, {"account": "primary"}, "remove gemini.account"),
        ({"roles": ["Auditor"]}, None, {}, "Trader role"),
    ],
)
def test_a_refused_key_names_the_fix(api, credentials, settings, advice):
    world = World(**api)
    world.api.last_nonces[KEY] = (START - DAY) * 1000
    if credentials:
        world.credentials = Credentials(*credentials)
    with pytest.raises(KeyRefused, match=advice):
        world.client(**settings).place(buy())
    assert world.paths.count("/v1/order/new") == 1
    assert not world.exchange.all_orders()


def test_a_master_key_trades_with_its_account():
    client = World("master-a").client(account="primary")
    assert client.cancel(client.place(buy()).order_id).is_cancelled


@pytest.mark.parametrize(("private", "limit"), [(False, 120), (True, 600)])
def test_no_minute_passes_geminis_limit(private, limit):
    world = World()
    client = world.client()
    for count in range(3 * limit):
        world.clock.sleep(300 if count == limit else 0)  # idle time earns no larger burst
        client.open_orders() if private else client.quote("btcusd")
    times = [time for time, _, payload, _ in world.calls if bool(payload) == private]
    busiest = max(bisect_right(times, time + 60) - index for index, time in enumerate(times))
    assert 0.75 * limit < busiest < limit


def trade_in_groups(world, sizes):
    for size in sizes:
        world.clock.sleep(0.001)
        for _ in range(size):
            world.exchange.owner_trade("btcusd", Side.BUY, Decimal(100), Decimal(1))
    return [trade.trade_id for trade in world.exchange.all_trades()]


@pytest.mark.parametrize("sizes", [[], [1] * 499, [1] * 500, [7] * 200, [499, 499, 3]])
def test_trades_come_oldest_first_and_once_each(sizes):
    world = World()
    expected = trade_in_groups(world, sizes)
    assert [trade.trade_id for trade in world.client().trades(0)] == expected


def test_trades_are_lazy_and_since_is_inclusive():
    world = World()
    expected = trade_in_groups(world, [1] * 700)
    client = world.client()
    first = next(client.trades(START))
    assert (first.trade_id, world.paths.count("/v1/mytrades")) == (expected[0], 1)
    for index, trade in list(enumerate(client.trades(START)))[-30:]:
        assert [each.trade_id for each in client.trades(trade.time)] == expected[index:]


def test_a_millisecond_that_no_page_can_hold_is_a_loud_error():
    world = World()
    trade_in_groups(world, [1, 501, 1])
    with pytest.raises(RetryLater, match="share one millisecond"):
        list(world.client().trades(0))
