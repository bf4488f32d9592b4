"""What can be checked of the `.cu` files with no GPU."""

import re
from pathlib import Path

from pyca.analytics import kernels
from pyca.analytics.kernels.common.cuda import source

FOLDER = Path(kernels.__file__).parent


def test_every_source_is_launched_from_its_own_folder_and_finds_its_headers():
    launched = {
        name
        for launcher in FOLDER.glob("*/gpu.py")
        for name in re.findall(rf'"({launcher.parent.name}/\w+\.cu)"', launcher.read_text(encoding="utf-8"))
    }
    assert launched == {file.relative_to(FOLDER).as_posix() for file in FOLDER.rglob("*.cu")}
    assert launched
    for name in launched:
        assert '#include "' not in source(name)
