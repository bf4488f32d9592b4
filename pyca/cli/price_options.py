"""The option that goes with every price file."""

from enum import StrEnum
from typing import Annotated

from typer import Option


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


DateOrderOption = Annotated[
    DateOrder | None,
    Option(
        "--date-order",
        case_sensitive=False,
        help="Day first or month first, for a price file whose dates could be either.",
    ),
]
