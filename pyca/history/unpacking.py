"""From a path to a price file's text, within the size limit."""

import gzip
import io
import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO

from pyca.files import decode
from pyca.history.names import plain_symbol
from pyca.history.problems import BadPriceFile

# Ten years of minute candles are 5.3 million lines, and about 0.8 GiB in the widest layout.
MAX_BYTES = 2**30
MAX_LINES = 8_000_000
_BLOCK_BYTES = 2**22
_TOO_LARGE = (
    f"is too large: the limit is {MAX_BYTES // 2**30} GiB unpacked and {MAX_LINES:,} lines. "
    "Split it, and import the parts"
)
_MARKET_AND_MINUTES = re.compile(r"(?:.*/)?([A-Z0-9]+)_(\d+)\.csv")  # as in Kraken's OHLCVT archives
_WORKBOOK = "is a spreadsheet workbook; save the sheet as CSV"


def read_text(path: Path, symbol: str | None = None) -> str:
    """The whole file, with Unix line ends. Of an archive of many markets, that of `symbol`."""
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES and not zipfile.is_zipfile(path):
                raise BadPriceFile(_TOO_LARGE)
            content = _unpacked(_within_limit(file) if not file.seekable() else file, symbol)
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise BadPriceFile(f"cannot be unpacked ({error}); download it again, or unpack it first") from None
    except OSError as error:
        raise BadPriceFile(f"cannot be read: {error.strerror or error}") from None
    return decode(content).text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").lstrip("\ufeff")


def _unpacked(file: IO[bytes] | gzip.GzipFile, symbol: str | None) -> bytes:
    signature = file.read(4)
    file.seek(0)
    if signature == b"\xd0\xcf\x11\xe0":
        raise BadPriceFile(_WORKBOOK)
    if signature == b"PK\x03\x04":
        file = _member(zipfile.ZipFile(file), symbol)
    elif signature.startswith(b"\x1f\x8b"):
        file = gzip.GzipFile(fileobj=file)
    # Measured before it is kept, so that a small archive cannot fill the memory.
    _measure(file)
    file.seek(0)
    return file.read()


def _within_limit(pipe: IO[bytes]) -> io.BytesIO:
    copy = io.BytesIO()
    _measure(pipe, copy)
    copy.seek(0)
    return copy


def _measure(stream: IO[bytes] | gzip.GzipFile, copy: IO[bytes] | None = None) -> None:
    size = lines = 0
    while block := stream.read(_BLOCK_BYTES):
        size += len(block)
        lines += block.count(b"\n") or block.count(b"\r")
        if size > MAX_BYTES or lines > MAX_LINES:
            raise BadPriceFile(_TOO_LARGE)
        if copy:
            copy.write(block)


def _member(archive: zipfile.ZipFile, symbol: str | None) -> IO[bytes]:
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    if "[Content_Types].xml" in names or "content.xml" in names:
        raise BadPriceFile(_WORKBOOK)
    markets = [match for name in names if (match := _MARKET_AND_MINUTES.fullmatch(name))]
    if symbol and len(markets) > 1:
        return archive.open(_hourly_file(markets, symbol))
    if len(names) != 1:
        raise BadPriceFile(f"is a zip archive of {len(names)} files; unpack it, and name one of them")
    return archive.open(names[0])


def _hourly_file(markets: list[re.Match[str]], symbol: str) -> str:
    found = [each[0] for each in markets if (plain_symbol(each[1]), each[2]) == (symbol, "60")]
    if len(found) != 1:
        raise BadPriceFile(
            f"is a zip archive with {len(found) or 'no'} files of hourly {symbol} candles, whose names end in "
            "_60.csv; check --symbol, or unpack it and name the file that you mean"
        )
    return found[0]
