import os
from pathlib import Path

import pytest

from tests.stories.story import Story

_HEAD = "\n# "


def _transcripts(path):
    sections = path.read_text().split(_HEAD)[1:] if path.exists() else []
    return {name: lines for name, *lines in map(str.splitlines, sections)}


@pytest.fixture
def story(request):
    """Makes a World whose every `run` is compared with this test's transcript."""
    path = Path(__file__).with_name("told") / f"{request.path.stem.removeprefix('test_')}.txt"
    name, transcripts = request.node.name.removeprefix("test_"), _transcripts(path)
    told, is_retelling = [], os.environ.get("PYCA_RETELL")

    def tell(lines):
        if not is_retelling:
            assert lines == transcripts[name][len(told) : len(told) + len(lines)]
        told.extend(lines)

    yield lambda *buys, **settings: Story(tell, *buys, **settings)
    if is_retelling:
        tests = {each.removeprefix("test_") for each in vars(request.module)}
        kept = {key: lines for key, lines in (transcripts | {name: told}).items() if key in tests}
        path.write_text("".join(_HEAD + "\n".join([key, *lines, ""]) for key, lines in kept.items()))
    else:
        assert len(told) == len(transcripts[name])
