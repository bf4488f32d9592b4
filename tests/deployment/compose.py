"""The services of compose.yaml, run by buildah in a chroot, which needs no container engine."""

import json
import os
import subprocess
from contextlib import ExitStack, suppress

import psutil
import yaml

from tests.deployment.debian import PIP_CONFIG, ROOT, debian, run, wheels
from tests.processes.rig import wait_until

COMPOSE = yaml.safe_load((ROOT / "compose.yaml").read_text())


class Engine:
    """`folder` stands for the clone: it holds the plan and the secrets, and here the images and volumes too."""

    def __init__(self, folder):
        self.folder = folder
        self.buildah = [
            "buildah",
            "--storage-driver",
            "vfs",
            "--root",
            folder / "images",
            "--runroot",
            folder / "run",
        ]
        base = self.run("from", "scratch").strip()
        self.run("add", base, debian("base"), "/")
        (folder / "pip.conf").write_text(PIP_CONFIG)
        self.run("add", base, folder / "pip.conf", "/etc/pip.conf")
        self.run("commit", "--rm", base, "localhost/base")

    def run(self, *arguments, **options):
        return run(*self.buildah, *arguments, **options)

    def build(self, *options, code=0):
        return self.run(
            *(
                "build",
                "--isolation",
                "chroot",
                "--format",
                "docker",
                "--pull-never",
                "--tag",
                "localhost/pyca",
            ),
            *("--build-arg", "BASE=localhost/base", "--volume", f"{wheels()}:/wheels:ro", *options, ROOT),
            code=code,
        )

    @property
    def image(self):
        return json.loads(self.run("inspect", "--type", "image", "localhost/pyca"))["Docker"]["config"]


class Container(ExitStack):
    def __init__(self, engine, service, *, has_volume=True):
        super().__init__()
        self._engine, self.service, self._image = engine, COMPOSE["services"][service], engine.image
        name = engine.run("from", "--pull-never", "localhost/pyca").strip()
        self.callback(engine.run, "rm", name)
        self.root = engine.folder / engine.run("mount", name).strip()
        self._log = engine.folder / f"{name}.log"
        options = ["--isolation=chroot", *(f"--cap-drop={each}" for each in self.service["cap_drop"])]
        options += [f"--env={key}={value}" for key, value in self.service.get("environment", {}).items()]
        for volume in self.service["volumes"]:
            source, target, *_ = volume.split(":")
            if source in COMPOSE["volumes"]:
                if not has_volume:
                    continue
                if not (engine.folder / source).exists():  # as Docker fills a new volume from the image
                    run("cp", "-a", f"{self.root}{target}", engine.folder / source)
            options.append(f"--volume={engine.folder}/{volume}")
        for secret in self.service["secrets"]:
            options.append(
                f"--volume={engine.folder / COMPOSE['secrets'][secret]['file']}:/run/secrets/{secret}:ro"
            )
        options += [
            f"--mount=type=tmpfs,destination={each},tmpfs-mode=1777" for each in self.service["tmpfs"]
        ]
        self._command = [*engine.buildah, "run", *options, name, "--"]

    def exec(self, *words):
        return subprocess.run(
            [*self._command, *words], stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    def pyca(self, *arguments):
        done = self.exec(*self._image["Entrypoint"], *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def health(self):
        done = self.exec(*self._image["Healthcheck"]["Test"][1:])
        return done.returncode, done.stdout

    def start(self, *command):
        words = [*self._command, *self._image["Entrypoint"], *(command or self.service["command"])]
        with self._log.open("w") as log:
            self.runner = psutil.Popen(
                list(map(str, words)), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.callback(self._kill)
        self.process = wait_until(self._find_process)
        return self

    def _find_process(self):
        assert self.runner.poll() is None, self.log
        with suppress(psutil.NoSuchProcess):
            return next(
                (each for each in self.runner.children(recursive=True) if each.name() == "pyca"), None
            )

    def _kill(self):
        with suppress(psutil.NoSuchProcess):
            for each in self.runner.children(recursive=True):
                each.kill()
        self.runner.wait()

    def stop(self):
        self.process.terminate()
        assert self.runner.wait(90) == 0, self.log
        assert "Traceback" not in self.log, self.log

    @property
    def log(self):
        return self._log.read_text()

    def await_log(self, words, times=1):
        wait_until(lambda: self.runner.poll() is not None or self.log.count(words) >= times, 600)
        assert self.log.count(words) >= times, self.log

    def written_outside_mounts(self):
        """What a read-only root would have refused."""
        user = int(self._image["User"].partition(":")[0])
        entries = (
            os.path.join(folder, name) for folder, _, names in os.walk(self.root) for name in (".", *names)
        )
        owned = {
            os.path.normpath(path).removeprefix(str(self.root))
            for path in entries
            if os.lstat(path).st_uid == user
        }
        return owned - {volume.split(":")[1] for volume in self.service["volumes"]}
