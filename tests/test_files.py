import errno
import os

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pyca.files import decode, replacing, write_whole


@given(st.text(st.characters(codec="utf-8", exclude_characters="\ufeff")))
@example('name = "\u00c3\u00a9"')
@example('# <meta charset="koi8-r">\nname = "\u00e9\u20ac\U0001f680"')
def test_valid_utf8_is_never_misread(text):
    assert decode(text.encode()).text == text


def test_an_empty_file_is_empty_text_and_no_cause_for_a_warning(caplog):
    assert decode(b"").text == decode(b"\xef\xbb\xbf").text == ""
    assert not caplog.records


def test_a_write_that_fails_keeps_the_old_file_and_names_it(tmp_path):
    (path := tmp_path / "kept").write_text("old")
    with pytest.raises(OSError, match="No space") as caught, replacing(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert (caught.value.filename, path.read_text(), os.listdir(tmp_path)) == (str(path), "old", ["kept"])


def test_the_mode_is_kept_unless_one_is_given(tmp_path):
    (path := tmp_path / "kept").touch()
    path.chmod(0o640)
    write_whole(path, b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o640)
    with replacing(path, mode=0o600):
        pass
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_link_is_replaced_and_not_followed(tmp_path):
    (other := tmp_path / "other").write_text("mine")
    (link := tmp_path / "link").symlink_to(other)
    write_whole(link, b"new")
    assert (link.read_text(), other.read_text()) == ("new", "mine")
