"""`pyca init`: the starter, the unit, and the 2019 pyca's settings."""

import re
import shutil
import stat
import subprocess
import sys
import time
from decimal import Decimal
from pathlib import Path

import pytest

from pyca.cli.context import DEFAULT_PLAN
from pyca.config.loading import load_config, parse_config
from pyca.errors import ConfigError, PycaError
from pyca.model import HOUR
from pyca.setup.files import template
from pyca.setup.initialise import initialise
from pyca.setup.unit import unit_text

REPOSITORY = Path(__file__).parents[2]
needs_systemd = pytest.mark.skipif(
    not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed"
)

OLD = """\
[GeminiAPIKeys]
api_key = account-Sentinel
api_secret = 100%Sentinel
is_sandbox = False

[GeminiBuyDCAPostOnly]
Enabled = True
TradeSymbol = btcusd
OrdersPerDay = 4.0
OrderQuantityPerDayInFiat = 1000.0
NumberOfMinutesToConsiderOrderStale = 120
MaxDaysCatchup = 2.5
ChanceToProceedOnOrderPerTick = 0.05
StartingProgressForFirstOrder = 0.75
HardMaximumCoinPrice = 18000
DesiredDiscount = 0.025

[GeminiSellDCAPostOnly]
Enabled = False
TradeSymbol = ETHUSD
OrdersPerDay = 0.14285714285714285
OrderQuantityPerDayInFiat = 10
HardMinimumCoinPrice = 0
DesiredPremium = 0.25
"""


def analyze(*arguments):
    result = subprocess.run(["systemd-analyze", *map(str, arguments)], capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def carry_over(folder, content):
    folder.mkdir(exist_ok=True)
    (folder / "pyca.cfg").write_bytes(content if isinstance(content, bytes) else content.encode())
    return initialise(folder / "pyca.toml", None, legacy=folder / "pyca.cfg", systemd=False)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(
    ("source", "copy"),
    [
        ("starter.toml", "config/pyca.toml"),
        ("pyca.service", "systemd/pyca.service"),
        ("gpu.conf", "systemd/gpu.conf"),
        ("pyca-withdraw.service", "systemd/pyca-withdraw.service"),
        ("pyca-withdraw.timer", "systemd/pyca-withdraw.timer"),
    ],
)
def test_the_repository_shows_what_init_writes(source, copy):
    assert (REPOSITORY / copy).read_text() == template(source)


def test_the_starter_continues_the_default_plan_and_is_never_overwritten(pyca, tmp_path):
    assert "pyca doctor" in pyca("init").stdout
    config = load_config(path := tmp_path / "pyca.toml")
    assert (config.buy, config.gemini.environment) == (parse_config(DEFAULT_PLAN).buy, "sandbox")
    assert mode_of(path) == 0o600
    path.write_text("mine")
    assert "overwrites nothing" in pyca("init", code=1).stderr
    assert path.read_text() == "mine"


def test_the_settings_that_the_starter_comments_out_are_valid(tmp_path):
    (path := tmp_path / "pyca.toml").write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", template("starter.toml")))
    assert load_config(path).alerts.digest == "weekly"


@needs_systemd
def test_systemd_finds_nothing_wrong_with_the_unit_that_init_writes(pyca, tmp_path):
    steps = pyca("init", "--systemd").stdout
    unit = tmp_path / "pyca.service"
    assert f"ExecStart={Path(sys.executable).parent}/" in unit.read_text()
    assert "sudo systemctl enable --now pyca" in steps
    assert analyze("verify", unit) == (0, "")


@needs_systemd
def test_an_install_at_an_awkward_path_verifies_with_the_gpu_drop_in(tmp_path):
    (program := tmp_path / "my 100% venv" / "pyca").parent.mkdir()
    program.touch(0o755)
    text = unit_text(
        [str(program)], [program.parent, Path("/home/me/python"), Path("/usr")], Path("/srv/pyca")
    )
    (tmp_path / "pyca.service").write_text(text)
    (tmp_path / "pyca.service.d").mkdir()
    (tmp_path / "pyca.service.d" / "gpu.conf").write_text(template("gpu.conf"))
    assert analyze("verify", tmp_path / "pyca.service") == (0, "")
    assert {"ProtectHome=tmpfs", "BindReadOnlyPaths=/home/me/python", "BindPaths=/srv/pyca"} < {
        *text.split("\n")
    }


@needs_systemd
def test_the_unit_is_exposed_by_no_more_than_1_5_even_with_the_gpu(tmp_path):
    (with_gpu := tmp_path / "pyca.service").write_text(template("pyca.service") + template("gpu.conf"))
    for unit in (REPOSITORY / "systemd" / "pyca.service", with_gpu):
        code, report = analyze("security", "--offline=true", "--threshold=15", unit)
        assert code == 0, report


def test_a_service_gets_a_copy_of_an_existing_config_that_names_its_folders(tmp_path):
    path = tmp_path / "pyca.toml"
    initialise(path, tmp_path / "old", legacy=None, systemd=False)
    before = path.read_text()
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "sandbox.db").touch()
    steps = initialise(path, None, legacy=None, systemd=True)
    service = load_config(tmp_path / "pyca-service.toml")
    assert path.read_text() == before
    assert service.buy == load_config(path).buy
    assert f"StateDirectory={service.state_dir.relative_to('/var/lib')}\n" in template("pyca.service")
    assert f"LoadCredential=api_key:{service.gemini.credentials_dir}/api_key\n" in template("pyca.service")
    assert f"sudo cp -an {tmp_path}/old/. /var/lib/pyca" in steps


def test_the_old_plan_carries_over_and_its_key_goes_only_to_private_files(pyca, tmp_path):
    (tmp_path / "pyca.cfg").write_text(OLD)
    began = int(time.time())
    result = pyca("init", "--from", "pyca.cfg")
    config = load_config(tmp_path / "pyca.toml")
    buy, sell = config.rules
    assert config.gemini.environment == "live"
    assert (buy.amount.value, buy.every, buy.jitter, buy.catch_up.slots) == (
        250,
        6 * HOUR,
        240,
        Decimal("1.5"),
    )
    assert (buy.bound, buy.discount, buy.steps, buy.reprice_after) == (18000, Decimal("0.025"), 12, 2 * HOUR)
    assert began <= config.moment(buy.start) - 1.5 * HOUR <= time.time()
    assert (sell.symbol, sell.every, sell.enabled, sell.bound) == ("ethusd", 168 * HOUR, False, None)
    assert (sell.amount.value, sell.discount) == (70, Decimal("0.1"))
    assert config.limits["USD"].per_day >= 1000 + 2.5 * 250
    said = " ".join(result.stdout.split())
    assert "the premium of 25% is cut to the limit of 10%" in said
    assert "now includes the fee" in said

    folder = config.gemini.credentials_dir
    assert (folder / "api_secret").read_text() == "100%Sentinel\n"
    assert [mode_of(each) for each in (folder, *folder.iterdir())] == [0o700, 0o600, 0o600]
    assert "Sentinel" not in result.stdout + result.stderr + config.path.read_text()


@pytest.mark.parametrize(
    "saved",
    [
        re.sub(r"(?m)^\w+ =", lambda key: key[0].lower(), OLD),
        "\ufeff" + OLD.replace("\n", "\r\n"),
        re.sub(r"= (.+)", r'="\1"  # a comment', OLD),
        OLD.replace("GeminiAPIKeys", "geminiapikeys").replace("= False", ": no"),
    ],
    ids=["lower case", "from Notepad", "quotes and comments", "other spellings"],
)
def test_an_old_file_as_people_save_it_gives_the_same_result(tmp_path, saved):
    results = []
    for folder, content in ((tmp_path / "clean", OLD), (tmp_path / "saved", saved)):
        carry_over(folder, content)
        config = re.sub(r"start = .*", "", (folder / "pyca.toml").read_text())
        results.append((config, (folder / "credentials" / "api_secret").read_text()))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (OLD.replace("api_secret = ", ""), "line 3 is neither"),
        (OLD.replace("[GeminiAPIKeys]\n", ""), "line 1 comes before any"),
        (OLD.replace("is_sandbox = False", "API_KEY = Sentinel"), "line 4 repeats"),
        (OLD.replace("\napi_secret", "\n  api_secret"), "`api_key` runs on into the next line"),
        (OLD.replace("= False", "= Sentinel", 1), "`is_sandbox` must be True or False"),
        (OLD.replace("1000.0", "1,000"), "`OrderQuantityPerDayInFiat` must be a plain number"),
        (OLD.replace("4.0", "nan"), "`OrdersPerDay` must be a plain number"),
        (OLD.replace("4.0", "1e-9"), "`OrdersPerDay` must be from"),
        (OLD.replace("TradeSymbol = btcusd", ""), "`TradeSymbol` is missing"),
        (OLD.replace("GeminiSellDCA", "GeminiSelDCA"), "none of the 2019 pyca's sections"),
        (OLD.encode("utf-16-le"), "is not text"),
        (re.sub(r"OrdersPerDay = .*", "OrdersPerDay = 0", OLD), "no rule to carry over"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_bad_old_file_is_refused_by_its_cause_and_nothing_is_written(tmp_path, content, cause):
    with pytest.raises(ConfigError, match=re.escape(cause)) as error:
        carry_over(tmp_path, content)
    assert "Sentinel" not in str(error.value)
    assert [path.name for path in tmp_path.iterdir()] == ["pyca.cfg"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_old_file_carries_over_however_it_was_saved(tmp_path, encoding):
    saved = f"# 25 \u20ac a day\n{OLD}".replace("\n", "\r\n").encode(encoding)
    for name, content in (("clean", OLD), ("saved", saved)):
        (tmp_path / name).mkdir()
        carry_over(tmp_path / name, content)
    # `start` is counted from the second in which each was written.
    texts = ((tmp_path / name / "pyca.toml").read_text() for name in ("saved", "clean"))
    assert len({re.sub(r"(?m)^start = .*", "start", text) for text in texts}) == 1


def test_an_existing_key_file_stops_everything(tmp_path):
    (tmp_path / "credentials").mkdir()
    (secret := tmp_path / "credentials" / "api_secret").write_text("mine")
    with pytest.raises(PycaError, match="overwrites nothing"):
        carry_over(tmp_path, OLD)
    assert (secret.read_text(), (tmp_path / "pyca.toml").exists()) == ("mine", False)
