"""`doctor --test-order` leaves nothing behind, or says so; `--record` keeps no secret."""

import json
import signal
import subprocess
import sys
from decimal import Decimal

import pytest

from pyca.exchange.http import Reply
from pyca.exchange.venues import venue_of
from pyca.model import Quote
from pyca.setup.doctor.trial import try_an_order
from tests.daemon.rig import KEY, SECRET
from tests.world import World, about, answer, lose_reply, lose_request, rule

NEW, CANCEL, STATUS, OPEN = "/v1/order/new", "/v1/order/cancel", "/v1/order/status", "/v1/orders"


def tried(world, consent=lambda proposal: True):
    market = world.exchange.market("btcusd")
    findings = try_an_order(world.client, venue_of(world.config), world.clock, market, ["btcusd"], consent)
    assert all(each.fix for each in findings if each.status == "fail")
    return "\n".join(f"{each.status}: {each.detail}" for each in findings)


def test_it_is_the_smallest_post_only_buy_at_half_the_price():
    world = World()
    assert "fail" not in (told := tried(world))
    assert "by its order id, and by its client id, and among the open orders" in told
    (order,) = world.exchange.all_orders()
    assert (order.price, order.quantity, order.executed, order.is_cancelled) == (
        40_000,
        Decimal("1e-5"),
        0,
        True,
    )
    assert world.exchange.option_of(order.order_id) == "maker-or-cancel"


def test_an_absurd_bid_does_not_set_its_price_and_a_dead_book_stops_it():
    world = World()
    world.exchange.set_quote("btcusd", Quote(None, None))
    assert "nothing was placed" in tried(world)
    world.exchange.set_quote("btcusd", Quote(Decimal(10**6), Decimal(10**7), Decimal(80_000)))
    tried(world)
    assert [order.price for order in world.exchange.all_orders()] == [40_000]


def test_a_running_engine_takes_no_notice_of_it():
    world = World(rule())
    world.faults[CANCEL] = lose_request
    tried(world)
    (left,) = world.resting
    world.faults = {}
    world.settle().run(600, step=60)
    assert left in world.resting
    assert (world.alerts(), len(world.resting)) == ([], 2)
    world.run(60, fill=True)
    assert (world.alerts(), world.book().sums.spent) == ([], about(50))


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ({NEW: lose_reply}, "got no clear answer"),
        ({NEW: lose_reply, STATUS: answer(500)}, "is cancelled"),
        ({NEW: lose_request}, "shows no such order"),
        ({NEW: answer(400, b'{"reason": "MarketClosed"}')}, "MarketClosed"),
        ({NEW: answer(406, b'{"reason": "InsufficientFunds"}')}, "nothing was placed"),
        ({STATUS: answer(200, b"[]")}, "not found by its client id"),
        ({OPEN: answer(503)}, "not found among the open orders"),
        ({"/v1/mytrades": answer(503)}, "a lookup then failed"),
    ],
)
def test_a_step_that_fails_is_told_and_leaves_no_order(faults, words):
    world = World()
    world.faults = faults
    told = tried(world)
    assert "fail" in told and words in told and "NOT confirmed" not in told
    assert (world.calls[NEW], world.exchange.open_orders()) == (1, [])


def test_a_cancel_whose_reply_is_lost_is_confirmed_by_a_lookup():
    world = World()
    world.faults[CANCEL] = lose_reply
    assert "fail" not in tried(world)


@pytest.mark.parametrize(
    "faults", [{CANCEL: lose_request}, {NEW: lose_reply, STATUS: answer(503), OPEN: answer(503)}]
)
def test_a_cancel_that_is_not_confirmed_names_the_order(faults):
    world = World()
    world.faults = faults
    told = tried(world)
    (order,) = world.exchange.open_orders()
    (line,) = [line for line in told.splitlines() if "NOT confirmed" in line]
    assert order.order_id in line or order.client_id in line
    assert "is cancelled" not in told


def test_a_fill_is_told():
    world = World()
    world.faults[CANCEL] = lambda send: world.fill() and send()
    assert "bought 0.00001 before it ended" in tried(world)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_stops_in_mid_request_wait_for_the_cancel(number):
    world, before = World(), signal.getsignal(number)
    world.faults[NEW] = world.faults[CANCEL] = lambda send: signal.raise_signal(number) or send()
    assert "you stopped the test" in tried(world)
    assert [order.is_cancelled for order in world.exchange.all_orders()] == [True]
    assert signal.getsignal(number) == before


def test_a_bug_still_cancels_it():
    world = World()
    world.faults[OPEN] = lambda send: 1 / 0
    with pytest.raises(ZeroDivisionError):
        tried(world)
    assert not world.exchange.open_orders()


@pytest.mark.parametrize(("typed", "code", "orders"), [("", 2, 0), ("\n", 0, 0), ("y\n", 0, 1)])
def test_the_command_asks_first(rig, typed, code, orders):
    rig.write_config(alerts={"urls": []})
    command = [sys.executable, "-m", "pyca", "doctor", "--test-order", "--json"]
    result = subprocess.run(command, input=typed, cwd=rig.folder, env=rig.env, capture_output=True, text=True)
    assert (result.returncode, len(rig.orders)) == (code, orders), result.stderr
    assert "0.00001 BTC at 40,000.00 USD" in result.stderr
    assert json.loads(result.stdout)["ok"] if typed else "add --yes" in result.stderr


def test_a_record_has_every_call_and_no_secret_even_if_the_server_echoes_them(rig, pyca):
    rig.write_config(alerts={"ping_url": rig.hook.ping_url})
    api, signatures = rig.api, []

    def echoing(method, url, headers, timeout):
        signatures.append(headers.get("X-GEMINI-SIGNATURE"))
        if url.endswith("notionalvolume"):
            return Reply(500, {"Set-Cookie": "SentinelCookie"}, f"{headers} {SECRET} {KEY.upper()}".encode())
        return api(method, url, headers, timeout)

    rig.api = echoing
    pyca("doctor", "--test-order", "--yes", "--no-send", "--ping", "--record", "calls.json", code=1)
    saved = (path := rig.folder / "calls.json").read_text()
    assert not [each for each in ("sentinel", *filter(None, signatures)) if each in saved.lower()]
    calls = json.loads(saved)["calls"]
    assert [(call["method"], call["url"].removeprefix(rig.url)) for call in calls] == rig.calls
    (placement,) = [call for call in calls if call["url"].endswith(NEW)]
    assert placement["parameters"]["amount"] == json.loads(placement["body"])["original_amount"] == "0.00001"
    assert path.stat().st_mode & 0o777 == 0o600
    pyca("doctor", "--no-send", "--record", "calls.json", code=1)
    assert NEW not in path.read_text()


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [(["--dry-run"], 2, "leave out --dry-run"), (["--record", "key/api_secret"], 1, "left as it is")],
)
def test_mistaken_options_stop_it_before_any_request(rig, pyca, options, code, words):
    rig.write_config()
    assert words in pyca("doctor", "--test-order", "--yes", *options, code=code).stderr
    assert not rig.calls
