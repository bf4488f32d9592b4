"""`doctor` names what would stop the first run."""

import json

import pytest

from pyca.exchange.http import Reply
from tests.daemon.conftest import rig, stack
from tests.daemon.rig import KEY, SECRET

__all__ = ["rig", "stack"]


def failures(rig, pyca, **env):
    rig.write_config(alerts={"urls": []})
    checks = json.loads(pyca("doctor", "--json", code=1, env=env).stdout)["checks"]
    return "\n".join(f"{each['detail']} => {each['fix']}" for each in checks if each["status"] == "fail")


@pytest.mark.parametrize("place", ["file", "variable"])
def test_a_key_with_its_quotes_still_on(rig, pyca, place):
    if place == "file":
        rig.write_key(f'"{KEY}"', SECRET)
        told = failures(rig, pyca)
    else:
        told = failures(rig, pyca, PYCA_API_KEY=KEY, PYCA_API_SECRET=f"'{SECRET}'")
    assert "has quotes around its value => remove the quotes" in told
    assert "new key" not in told and "Sentinel" not in told


def test_a_proxy_variable_is_named_when_the_exchange_is_out_of_reach(rig, pyca):
    rig.is_down = True
    told = failures(rig, pyca, HTTPS_PROXY=rig.url.replace("//", "//me:Sentinel@"))
    assert "HTTPS_PROXY" in told and "is ignored" in told and "Sentinel" not in told


def test_trades_that_cannot_be_read_in_any_way_are_a_failure(rig, pyca):
    api = rig.api
    rig.api = lambda method, url, *rest: (
        Reply(400, {}, b'{"reason": "NotForYou"}') if url.endswith("/mytrades") else api(method, url, *rest)
    )
    assert "/v1/mytrades with HTTP 400: NotForYou" in failures(rig, pyca)
