"""The config's tables of settings: the exchange, limits, analytics, paper trading and alerts."""

import re
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    StrictBool,
    ValidationInfo,
    field_validator,
    model_validator,
)

from pyca.config import fields
from pyca.config.rules import Table
from pyca.config.state import with_home
from pyca.model import DAY, HOUR, MINUTE


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    # Not the working directory: a command run from elsewhere must find the same ledger.
    folder: Path = info.context["folder"] if info.context else Path.cwd()
    return folder / with_home(path)


AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
LocalPath = Annotated[Path, AfterValidator(_beside_config)]


def _is_loopback(url: str) -> bool:
    return bool(re.fullmatch(r"localhost|::1|127(\.\d{1,3}){3}", urlsplit(url).hostname or ""))


class ExchangeTable(Table):
    """What the table of every exchange has."""

    table: ClassVar[str]  # its name in the file
    urls: ClassVar[dict[str, str]]  # by environment
    needs_network: ClassVar[bool] = False  # otherwise a saved address says which network a withdrawal takes

    environment: Annotated[Literal["sandbox", "live"] | None, AnyCase] = None
    timeout: fields.Duration = 10
    settle_time: fields.Duration = 2 * MINUTE
    base_url: str | None = None
    credentials_dir: LocalPath | None = None
    withdraw_credentials_dir: LocalPath | None = None

    @field_validator("base_url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        url = url.strip().rstrip("/")
        if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[\w./-]*)?", url):
            raise ValueError('must be an address such as "http://127.0.0.1:8080", with no login or query')
        if url.startswith("http:") and not _is_loopback(url):
            raise ValueError("must be https, or http on loopback")
        return url

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.settle_time < MINUTE and not self.is_loopback:
            raise ValueError('needs a `settle_time` of at least "60s", unless `base_url` is on loopback')
        if self.timeout > 2 * MINUTE:
            raise ValueError('needs a `timeout` of at most "2m"')
        return self

    @property
    def url(self) -> str:
        """With no environment, which only a dry run allows, prices come from the live market."""
        return self.base_url or self.urls[self.environment or "live"]

    @property
    def is_loopback(self) -> bool:
        return _is_loopback(self.url)

    @property
    def is_practice(self) -> bool:
        """Where an exchange has no sandbox, a config for its practice face can only say "live"."""
        return self.is_loopback and "sandbox" not in self.urls

    @property
    def name(self) -> str:
        return self.table.title()

    @property
    def environments(self) -> str:
        """The choices, for a message."""
        return " or ".join(f'"{each}"' for each in self.urls)


class Gemini(ExchangeTable):
    table = "gemini"
    urls: ClassVar = {"sandbox": "https://api.sandbox.gemini.com", "live": "https://api.gemini.com"}
    needs_network = True

    nonce: Annotated[Literal["increasing", "time"], AnyCase] = "increasing"
    account: str | None = None
    withdraw_nonce: Annotated[Literal["increasing", "time"] | None, AnyCase] = None


class Kraken(ExchangeTable):
    table = "kraken"
    urls: ClassVar = {"live": "https://api.kraken.com"}

    environment: Annotated[Literal["live"] | None, AnyCase] = None
    tier: Annotated[Literal["starter", "intermediate", "pro"], AnyCase] = "starter"


class Limit(Table):
    per_day: fields.Positive | None = None
    per_month: fields.Positive | None = None


class Analytics(Table):
    """Its sub-tables are plugin options, which `pyca.signals` checks against each plugin."""

    model_config = ConfigDict(extra="allow")

    device: Annotated[str, AnyCase] = "auto"
    every: fields.Duration = HOUR
    stale_after: fields.Duration = 6 * HOUR

    @field_validator("device")
    @classmethod
    def _check_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise ValueError('must be "auto", "cpu", "cuda" or "cuda:N"')
        return device

    @model_validator(mode="after")
    def _check_extras(self) -> Self:
        for key, options in self.plugins.items():
            if not isinstance(options, dict):
                raise ValueError(
                    f"has an unknown key `{key}`{did_you_mean(key, list(Analytics.model_fields))}"
                )
        return self

    @property
    def plugins(self) -> dict[str, Any]:
        return self.model_extra or {}


class Paper(Table):
    maker_fee: fields.FeeRate = Decimal("0.006")
    taker_fee: fields.FeeRate = Decimal("0.012")
    balances: dict[fields.Currency, fields.NonNegative] | None = None


class Alerts(Table):
    urls: tuple[SecretStr, ...] = Field((), max_length=20)
    ping_url: SecretStr | None = None
    fills: StrictBool = False
    digest: Annotated[Literal["daily", "weekly", "monthly"] | None, AnyCase] = None
    withdraw_above: dict[fields.Currency, fields.Positive] = Field(default_factory=dict)
    low_funds: fields.Delay = 7 * DAY
    outage_after: fields.Delay = 10 * MINUTE
    overdue_after: fields.Duration = HOUR
    idle_after: fields.Duration = 7 * DAY

    @field_validator("urls")
    @classmethod
    def _check_urls(cls, urls: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
        return tuple(_secret_url(url, r"\w+", 'apprise URLs, such as "ntfy://topic"') for url in urls)

    @field_validator("ping_url")
    @classmethod
    def _check_ping_url(cls, url: SecretStr) -> SecretStr:
        return _secret_url(url, "https?", "an http or https URL")


def _secret_url(url: SecretStr, scheme: str, wanted: str) -> SecretStr:
    text = url.get_secret_value().strip()
    if not re.fullmatch(rf"{scheme}://.*", text):
        raise ValueError(f"must be {wanted}")
    return SecretStr(text)


def did_you_mean(word: str, choices: list[str]) -> str:
    """A suffix for an error message, or "" when nothing is close."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word.lower(), by_lower_case, n=1)
    return f"; did you mean `{by_lower_case[matches[0]]}`?" if matches else ""
