"""Days and times as they are typed. Import it inside commands: it loads pydantic."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta

from pydantic import TypeAdapter, ValidationError

from pyca.config import fields
from pyca.config.settings import Config
from pyca.errors import UsageError

_DAYS_AGO = {"today": 0, "yesterday": 1}


def parse_day(typed: str, config: Config, now: float) -> tuple[int, int]:
    """The start and the end of the day given to --on."""
    if (ago := _DAYS_AGO.get(typed.strip().lower())) is not None:
        day = datetime.fromtimestamp(now, config.zone).date() - timedelta(days=ago)
    else:
        day = _parse_moment("--on", typed).date()
    midnight = datetime.combine(day, time())
    return config.moment(midnight), config.moment(midnight + timedelta(days=1))


def parse_span(first: str | None, last: str | None, config: Config) -> tuple[int | None, int | None]:
    """Both are in the config's zone, and a date given to --to includes that day."""
    start = None if first is None else config.moment(_parse_moment("--from", first))
    end = None if last is None else config.moment(_parse_moment("--to", last))
    if last is not None:
        with suppress(ValueError):
            end = config.moment(
                datetime.combine(date.fromisoformat(last.strip()) + timedelta(days=1), time())
            )
    if start is not None and end is not None and start >= end:
        raise UsageError(f"--from {first} is not before --to {last}")
    return start, end


def _parse_moment(option: str, typed: str) -> datetime:
    try:
        return TypeAdapter[datetime](fields.Moment).validate_python(typed)
    except ValidationError:
        raise UsageError(
            f"{option} must be a date or a time such as 2021-01-31 or 2021-01-31T09:00, not {typed!r}"
        ) from None
