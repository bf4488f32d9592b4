from decimal import Decimal

import pytest

from pyca.config.credentials import load_credentials
from pyca.config.fields import CatchUp, SlotAmount
from pyca.config.loading import load_config
from pyca.config.locating import MAX_CONFIG_BYTES
from pyca.config.settings import MAX_RULES, Gemini
from pyca.errors import ConfigError

BUY = '[[buy]]\nname = "daily"\nsymbol = "btcusd"\n'
RULE = f'{BUY}amount = 25\nevery = "1d"\n'
SELL = '[[sell]]\nname = "trim"\nsymbol = "ethusd"\nevery = "1d"\n'


@pytest.fixture
def load(tmp_path):
    def write_and_load(content):
        path = tmp_path / "pyca.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(path)

    return write_and_load


def test_money_never_passes_through_a_float(load):
    (rule,) = load(f'{BUY}amount = 1234567.123456789012\nevery = "1d"\ndiscount = "0.1%"').rules
    assert rule.amount == SlotAmount(Decimal("1234567.123456789012"))
    assert rule.discount == Decimal("0.001")


def test_defaults(load):
    config = load(RULE)
    (rule,) = config.rules
    assert (rule.catch_up, rule.steps, rule.reprice_after, rule.discount) == (CatchUp(Decimal(3)), 4, 300, 0)
    assert (config.limits["USD"].per_day, config.limits["USD"].per_month) == (500, None)
    assert (config.gemini.environment, config.gemini.settle_time, config.timezone) == (None, 120, "UTC")


def test_a_monthly_limit_does_not_lift_the_daily_default(load):
    assert load(f"[limits.usd]\nper_month = 900\n{RULE}").limits["USD"].per_day == 500


@pytest.mark.parametrize(
    ("typed", "seconds"), [("1s", 1), ("1h30m", 5400), ("1.5h", 5400), ("2 days", 172800), ("1W", 604800)]
)
def test_durations(load, typed, seconds):
    assert load(f'{BUY}amount = 1\nevery = "{typed}"').rules[0].every == seconds


def test_a_sell_mirrors_a_buy(load):
    clause = '[[sell.when]]\nsignal = "a.b"\nabove = 1\npremium = "2%"'
    (rule,) = load(f'{SELL}amount = "0.01 eth"\nmin_price = 5000\npremium = "1%"\n{clause}').rules
    assert (rule.amount, rule.bound, rule.discount) == (
        SlotAmount(Decimal("0.01"), "ETH"),
        5000,
        Decimal("0.01"),
    )
    assert rule.when[0].discount == Decimal("0.02")


def test_a_relative_state_folder_is_beside_the_config(load, tmp_path):
    assert load('state_dir = "state"').state_dir == tmp_path / "state"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f'{BUY}amout = 25\nevery = "1d"', ['buy rule "daily"', "`amout`", "did you mean `amount`"]),
        (f"dryrun = true\n{RULE}", ["`dryrun`", "pyca --dry-run"]),
        (f'{RULE}timezone = "UTC"', ["top of the file"]),
        (f'{RULE}[[buy.when]]\nall = [{{signal = "a.b", abov = 1}}]', ["when.0.all.0.abov", "`above`"]),
        ("[limits.USD]\nperday = 1", ["limits.USD.perday", "`per_day`"]),
        ('[analytics]\ndevise = "cpu"', ["`devise`", "`device`"]),
        ('timezone = "America/NewYork"', ["America/New_York"]),
        (f"{RULE}discount = 0.5", ["`discount`", "percentage"]),
        (f'{RULE}discount = "11%"', ["at most 10%"]),
        (f"{RULE}min_price = 5", ["[[sell]]"]),
        (f'{RULE}cron = "0 9 * * *"', ["exactly one schedule"]),
        (f'{BUY}amount = 1\ncron = "0 9 * *"', ["five fields"]),
        (f'{BUY}amount = 1\ncron = "0 9 30 2 *"', ["`cron`"]),
        (f'{BUY}amount = 1\nevery = "1M"', ["for months use cron"]),
        (f'{BUY}amount = 1\nevery = "0s"', ['at least "1s"']),
        (f'{BUY}amount = -1\nevery = "1d"', ["above 0"]),
        (f'{BUY}amount = nan\nevery = "1d"', ["plain number"]),
        (f'{BUY}amount = true\nevery = "1d"', ["plain number"]),
        (f'{BUY}amount = 1e400\nevery = "1d"', ["under 1e15"]),
        (f'{BUY}amount = "0.1 BTC"\nevery = "1d"', ["is a buy"]),
        (f'{SELL}amount = "0.1 BTC"', ["not the coin"]),
        (f'{RULE}jitter = "2d"', ["longer than `every`"]),
        (f'{RULE}[[buy.when]]\nsignal = "a.b"\nis = "x"\npace = 4', ["from 0 to 3"]),
        (f'{RULE}[[buy.when]]\nsignal = "a.b"', ["`is`", "`above`"]),
        (f"{RULE}start = 2027-02-01\nend = 2027-01-01", ["after `start`"]),
        (RULE + RULE, ['two rules have "daily"']),
        (RULE.replace("btcusd", "BTC/USD"), ['did you mean "btcusd"']),
        (RULE.replace("btcusd", "ethbtc"), ["[limits.BTC]"]),
        (RULE.replace("[[buy]]", "[buy]"), ["double brackets"]),
        ('[gemini]\nsettle_time = "5s"', ['at least "60s"']),
        ('[gemini]\nbase_url = "http://example.invalid"', ["https"]),
        ('[gemini]\nbase_url = "http://127.0.0.1.example.invalid"', ["https"]),
        ("seconds_per_tick = 0.01", ["0.1 to 3600"]),
        (RULE.replace('"1d"', "1d"), ["line 5", "need quotes"]),
        (RULE.replace('"1d"', "\u201c1d\u201d"), ["curly quotes"]),
        (RULE.replace("25", "1,000"), ["no comma"]),
        (f"{RULE}enabled = False", ["lower case"]),
        ("#" * (MAX_CONFIG_BYTES + 1), ["at most 256 KiB"]),
        (RULE * (MAX_RULES + 1), [f"the limit is {MAX_RULES}"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_an_error_names_the_file_and_the_fix(load, content, words):
    with pytest.raises(ConfigError) as caught:
        load(content)
    assert caught.value.exit_code == 78
    for word in ("pyca.toml", *words):
        assert word in str(caught.value)


@pytest.mark.parametrize(
    "content",
    [
        '[gemini]\napi_secret = "SENTINEL"',
        '[alerts]\nurls = "json://SENTINEL"',
        '[alerts]\nurls = ["SENTINEL"]',
        '[alerts]\nurl = ["json://SENTINEL"]',
        "[alerts]\nping_url = https://SENTINEL",
        '[gemini]\nbase_url = "https://user:SENTINEL@example.invalid"',
    ],
)
def test_an_error_shows_no_secret(load, content):
    with pytest.raises(ConfigError) as caught:
        load(content)
    assert "SENTINEL" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_config_reads_the_same_however_it_was_saved(load, encoding, newline):
    text = "# 25 \u20ac a day\n" + RULE.replace("daily", "\u00e9pargne").replace(" = 25", "\u00a0= 25")
    (rule,) = load(text.replace("\n", newline).encode(encoding)).rules
    assert (rule.name, rule.amount.value) == ("\u00e9pargne", 25)


class TestCredentials:
    @pytest.fixture(autouse=True)
    def no_key(self, monkeypatch):
        for name in ("PYCA_API_KEY", "PYCA_API_SECRET", "CREDENTIALS_DIRECTORY"):
            monkeypatch.delenv(name, raising=False)

    def test_googles_variable_is_never_read(self, monkeypatch):
        monkeypatch.setenv("GEMINI_API_KEY", "google")
        with pytest.raises(ConfigError, match="PYCA_API_KEY"):
            load_credentials(Gemini())

    def test_files_may_end_in_a_newline(self, tmp_path, monkeypatch):
        (tmp_path / "api_key").write_bytes(b"\xef\xbb\xbfaccount-1\r\n")
        (tmp_path / "api_secret").write_text("hush\n")
        monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
        credentials = load_credentials(Gemini())
        assert (credentials.key, credentials.secret) == ("account-1", "hush")
        assert "hush" not in repr(credentials)

    @pytest.mark.parametrize("secret", ["", "SENTINEL\nmore"])
    def test_a_bad_secret_is_named_and_not_shown(self, monkeypatch, secret):
        monkeypatch.setenv("PYCA_API_KEY", "account-1")
        monkeypatch.setenv("PYCA_API_SECRET", secret)
        with pytest.raises(ConfigError, match="PYCA_API_SECRET") as caught:
            load_credentials(Gemini())
        assert "SENTINEL" not in str(caught.value)
