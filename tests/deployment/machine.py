"""A small Debian under qemu, with a user `saver` who may use sudo."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from tests.deployment.debian import PIP_CONFIG, ROOT, debian, run, wheels

_PACKAGES = (
    *("systemd", "systemd-sysv", "udev", "dbus", "sudo", "procps"),
    *("initramfs-tools", "linux-image-cloud-amd64"),
)
_GUEST_UNIT = "[Service]\nExecStart=/usr/bin/python3 /guest.py\n[Install]\nWantedBy=multi-user.target\n"
_PATIENCE = 1800  # seconds; there may be no KVM, and other work on the cores


def make_disk(folder, install):
    """`install` runs in a chroot, in a copy of this repository: emulated, pip would take a quarter of an hour."""
    root = folder / "root"
    run("cp", "-a", debian("machine", *_PACKAGES), root)
    shutil.copytree(wheels(), root / "wheels")
    shutil.copytree(ROOT / "pyca", root / "clone/pyca", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, root / "clone")
    shutil.copy(Path(__file__).with_name("guest.py"), root)
    for name, content in {
        "pip.conf": PIP_CONFIG,
        "hostname": "localhost\n",
        "hosts": "127.0.0.1 localhost\n",
        "sudoers.d/saver": "saver ALL=(ALL:ALL) NOPASSWD: ALL\n",
        "systemd/system/guest.service": _GUEST_UNIT,
    }.items():
        (root / "etc" / name).write_text(content)
    setup = [
        "useradd -m -s /bin/bash -G systemd-journal saver",
        "systemctl enable guest",
        "cd /clone",
        *install,
    ]
    run("chroot", root, "sh", "-ec", "\n".join(setup), env={"PATH": "/usr/sbin:/usr/bin"})
    shutil.rmtree(root / "wheels")
    run("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "3G")
    for name in ("vmlinuz", "initrd.img"):
        shutil.copy(root / name, folder / name)
    shutil.rmtree(root)


class Machine(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def boot(self):
        self._line, theirs = socket.socketpair()
        self._line.settimeout(_PATIENCE)
        self._replies = self.enter_context(self.enter_context(self._line).makefile())
        with theirs:
            process = subprocess.Popen(
                [
                    *("qemu-system-x86_64", "-accel", "tcg", "-m", "2G", "-nodefaults", "-display", "none"),
                    *("-cpu", "Nehalem"),  # NumPy needs more than qemu's default has
                    *("-kernel", "vmlinuz", "-initrd", "initrd.img"),
                    *("-append", "root=/dev/vda rw console=ttyS0 systemd.default_device_timeout_sec=600"),
                    *("-drive", "file=disk,format=raw,if=virtio", "-device", "virtio-rng-pci"),
                    *("-serial", "file:console.log", "-chardev", f"socket,id=line,fd={theirs.fileno()}"),
                    *("-serial", "chardev:line"),
                ],
                cwd=self.folder,
                pass_fds=[theirs.fileno()],
            )
        self.callback(process.wait)
        self.callback(process.kill)
        assert self._reply() == [0, "ready"]

    def pull_the_plug(self):
        self.close()

    def _reply(self):
        line = self._replies.readline()
        assert line, f"the machine stopped; see {self.folder / 'console.log'}"
        return json.loads(line)

    def attempt(self, command, typed=None):
        self._line.sendall(f"{json.dumps([command, typed])}\n".encode())
        return self._reply()

    def run(self, command, typed=None):
        """`typed` is the answer to its prompt, on a terminal."""
        code, output = self.attempt(command, typed)
        assert code == 0, f"{command} exited {code}:\n{output}"
        return output

    def wait_for(self, look):
        deadline = time.monotonic() + _PATIENCE
        while not (found := look()):
            assert time.monotonic() < deadline, self.run("journalctl -n 60")
            time.sleep(5)
        return found
