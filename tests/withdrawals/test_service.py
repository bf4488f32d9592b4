"""The second unit and the compose service keep the two keys apart."""

import re

import yaml

from pyca.config.loading import load_config
from pyca.setup import unit
from pyca.setup.files import template
from pyca.setup.initialise import initialise
from tests.scenarios.command_line import config_text
from tests.setup.test_init import REPOSITORY, analyze, needs_systemd
from tests.withdrawals.world import table
from tests.world import rule


def init(folder, **document):
    (folder / "pyca.toml").write_text(config_text(withdraw=[table()], **document))
    return initialise(folder / "pyca.toml", None, legacy=None, systemd=True)


def settings(text):
    return set(re.findall(r"^\w+=.*", text, re.MULTILINE))


@needs_systemd
def test_systemd_accepts_the_unit_and_its_timer_and_finds_it_exposed_by_no_more_than_1_5(tmp_path):
    init(tmp_path, buy=[rule()])
    service = tmp_path / "pyca-withdraw.service"
    assert analyze("verify", service, service.with_suffix(".timer")) == (0, "")
    code, report = analyze("security", "--offline=true", "--threshold=15", service)
    assert code == 0, report


def test_it_has_its_own_user_key_and_folder_and_all_of_the_first_units_sandbox(tmp_path):
    steps = init(tmp_path, buy=[rule()])
    config = load_config(tmp_path / "pyca-service.toml")
    trading, withdrawing = (
        (tmp_path / name).read_text() for name in ("pyca.service", "pyca-withdraw.service")
    )
    assert settings(trading[trading.index("LimitCORE") : trading.index("[Install]")]) <= settings(withdrawing)
    assert {
        "User=pyca-withdraw",
        f"StateDirectory={config.withdraw_dir.relative_to('/var/lib')}",
        f"LoadCredential=withdraw_key:{config.gemini.withdraw_credentials_dir}/withdraw_key",
    } <= settings(withdrawing)
    assert not any("withdraw_" in line for line in settings(trading))
    assert "api_key" not in withdrawing
    assert "enable --now pyca\n" in steps and "enable --now pyca-withdraw.timer" in steps


def test_a_config_that_only_withdraws_gets_no_daemon_and_takes_its_key_along(tmp_path):
    (tmp_path / "withdraw_key").touch()
    (tmp_path / "sandbox-withdrawals.db").touch()
    steps = init(tmp_path, gemini={"environment": "sandbox", "credentials_dir": "."})
    assert not (tmp_path / "pyca.service").exists() and "api_key" not in steps
    assert f"sudo rm {tmp_path}/withdraw_key" in steps
    assert f"{tmp_path}/sandbox-withdrawals.db /var/lib/pyca-withdraw" in steps


def test_a_service_that_exists_gets_only_what_is_new(tmp_path, monkeypatch):
    monkeypatch.setattr(unit, "CONFIG", tmp_path / "pyca.toml")
    monkeypatch.setattr(unit, "_UNITS", tmp_path)
    (tmp_path / "pyca.service").write_text(template("pyca.service"))
    steps = init(tmp_path, buy=[rule()])
    assert steps.count("useradd") == 1 and "api_key" not in steps
    assert "ask-password withdraw_secret" in steps
    assert f"&& sudo rm {tmp_path}/pyca-service.toml" in steps  # that folder is root's


def test_under_compose_only_one_service_has_the_key_or_can_write_the_journal():
    services = yaml.safe_load((REPOSITORY / "compose.yaml").read_text())["services"]
    withdraw = services.pop("withdraw")
    assert withdraw["secrets"] == ["withdraw_key", "withdraw_secret"]
    assert not any(volume.startswith("state:") for volume in withdraw["volumes"])
    for other in services.values():
        assert set(other["secrets"]).isdisjoint(withdraw["secrets"])
        assert "withdrawals:/var/lib/pyca-withdraw:ro" in other["volumes"]
        assert all(
            withdraw[key] == other[key] for key in ("read_only", "cap_drop", "security_opt", "ulimits")
        )
