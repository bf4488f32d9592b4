"""What pyca does differently in its image. `make test-container` runs the image itself."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pyca.daemon.container import state_at_risk
from tests.daemon.rig import eventually

ROOT = Path(__file__).parents[2]
MOUNTS = """\
overlay / overlay ro 0 0
tmpfs /scratch tmpfs rw 0 0
/dev/sda1 /srv/pyca ext4 rw 0 0
/dev/sda1 /scratch/my\\040savings ext4 rw 0 0
/dev/sda1 /covered ext4 rw 0 0
tmpfs /covered tmpfs rw 0 0
"""


@pytest.mark.parametrize(
    ("folder", "is_kept"),
    [
        *((folder, True) for folder in ("/srv/pyca", "/srv/pyca/live", "/scratch/my savings")),
        *((folder, False) for folder in ("/srv", "/srv/pyca2", "/srv/pyca/../x", "/scratch/x", "/covered")),
    ],
)
def test_only_state_on_a_volume_is_safe_and_only_a_container_is_warned(
    tmp_path, monkeypatch, folder, is_kept
):
    (mounts := tmp_path / "mounts").write_text(MOUNTS)
    monkeypatch.delenv("PYCA_CONTAINER", raising=False)
    assert state_at_risk(Path(folder), mounts) is None
    monkeypatch.setenv("PYCA_CONTAINER", "1")
    assert (state_at_risk(Path(folder), mounts) is None) is is_kept


def test_a_daemon_in_a_container_exits_once_its_ticks_hang_and_not_in_an_outage(rig):
    rig.write_config()
    rig.is_down = True
    impatient = "from pyca.daemon import container; container.Watchdog.__init__.__defaults__ = (3,)"
    command = [sys.executable, "-c", f"{impatient}; from pyca.cli import main; main()", "run"]
    env = rig.env | {"PYCA_CONTAINER": "1"}
    with subprocess.Popen(command, cwd=rig.folder, env=env, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            eventually(lambda: rig.calls)
            with pytest.raises(subprocess.TimeoutExpired):
                daemon.wait(4)
            os.mkfifo(rig.state / "sandbox-commands.json")  # the tick that opens it waits
            assert daemon.wait(60) == 1
            assert "in _tick" in daemon.stderr.read()
        finally:
            daemon.kill()


def test_compose_keeps_the_key_from_the_dashboard_and_the_state_where_the_image_puts_it():
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    state_home = re.search(r"XDG_STATE_HOME=(\S+)", (ROOT / "Dockerfile").read_text())[1]
    assert services["dashboard"]["secrets"] == ["dashboard_password"]
    for name, service in services.items():
        assert (f"state:{state_home}/pyca" in service["volumes"]) is (name != "withdraw")
        assert (service["read_only"], service["cap_drop"]) == (True, ["ALL"])
