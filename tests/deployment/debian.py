"""What the container and the virtual machine are made of. The slow parts are kept between runs."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".deployment_cache"
SUITE, PYTHON, GLIBC = "bookworm", "3.11", 36
PYTHON_PACKAGES = ("python3", "python3-venv", "ca-certificates")
# Neither has a network, so pip finds its wheels here.
PIP_CONFIG = "[global]\nno-index = true\nfind-links = /wheels\n"


def run(*command, code=0, **options):
    words = list(map(str, command))
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == code, f"{' '.join(words)} exited {done.returncode}:\n{done.stdout[-5000:]}"
    return done.stdout


def require(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    assert not missing, f"install {', '.join(missing)}; docs/internals/testing.md names the packages"
    assert os.geteuid() == 0, "debootstrap and chroot need root"


def debian(name, *packages):
    folder = CACHE / name
    if not folder.exists():
        draft = folder.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        included = ",".join((*PYTHON_PACKAGES, *packages))
        run("debootstrap", "--variant=minbase", f"--include={included}", SUITE, draft)
        shutil.rmtree(draft / "var/cache/apt/archives")
        draft.rename(folder)
    return folder


def wheels(machine="x86_64", extra=None):
    """Everything that `pip install .` needs on that Debian. It fails if one would have to be compiled."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = [*project["build-system"]["requires"], *project["project"]["dependencies"]]
    wanted += project["project"]["optional-dependencies"].get(extra, [])
    tags = [f"manylinux2014_{machine}", *(f"manylinux_2_{minor}_{machine}" for minor in range(17, GLIBC + 1))]
    folder = CACHE / "wheels" / machine
    run(
        *(sys.executable, "-m", "pip", "download", "--only-binary=:all:", "--python-version", PYTHON),
        *(f"--platform={tag}" for tag in tags),
        *("--dest", folder, *wanted),
    )
    return folder
