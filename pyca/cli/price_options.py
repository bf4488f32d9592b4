"""The options that go with every price file."""

from enum import StrEnum
from typing import Annotated

from typer import Option


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


DateOrderOption = Annotated[
    DateOrder | None,
    Option(
        "--date-order",
        case_sensitive=False,
        help="Day, month or year first, for a price file whose dates could be read two ways.",
    ),
]
TimeColumnOption = Annotated[
    str | None,
    Option("--time-column", metavar="NAME", help="A price file's column of times: its name, or its place."),
]
CloseColumnOption = Annotated[
    str | None,
    Option("--close-column", metavar="NAME", help="A price file's column of closes: its name, or its place."),
]
TimezoneOption = Annotated[
    str | None,
    Option(
        "--timezone", metavar="ZONE", help="Of a price file's times with no offset, as Asia/Tokyo or +09:00."
    ),
]
