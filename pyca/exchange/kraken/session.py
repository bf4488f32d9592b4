"""Calls to Kraken: paced, signed, and sorted into an answer, a refusal or doubt."""

import base64
import logging
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode

from pyca.clock import Clock
from pyca.config.credentials import Credentials
from pyca.config.settings import Kraken
from pyca.exchange import (
    MAX_CLOCK_SKEW,
    ExchangeError,
    NonceRefused,
    OrderNotFound,
    OutcomeUnknown,
    Refused,
    RetryLater,
    UnclearRefusal,
)
from pyca.exchange.http import Reply, Transport, TransportError
from pyca.exchange.http.documents import Row, Unreadable, decode, quotable
from pyca.exchange.http.pacing import RateLimiter, ServerClock, clock_wrong
from pyca.exchange.http.recording import Unpacked
from pyca.exchange.kraken import refusals, replies
from pyca.exchange.kraken.key_state import KeyState
from pyca.exchange.kraken.refusals import Meaning
from pyca.exchange.kraken.wire import HISTORY_CALLS, PRIVATE, PUBLIC, TIERS, Tier, call_cost, signature
from pyca.model import DAY, HOUR, MINUTE
from pyca.text import duration, iso

Result = TypeVar("Result")
Parser = Callable[[Any], Result]
Parameters = Mapping[str, object]
Doubt = type[RetryLater] | type[OutcomeUnknown]

# Seconds ahead of the clock, for each try of a read whose nonce is refused. A clock within 30 s of Kraken's can
# step back by a minute. They are few, since many bad nonces bring a ban.
_LEADS = (0, 0, 65, 130)
_LOCKOUT = 20 * MINUTE
_FIRST_REST = 5  # seconds, after a refused key; each is four times the last, up to a lockout's length
_FULL_DRAIN = MINUTE  # by when nothing is left on the counter from before this process
_log = logging.getLogger(__name__)


class RateLimited(RetryLater):
    """Kraken's counter was fuller than pyca's copy of it."""


class MarketRateLimited(Refused):
    """The counter of one market, which the owner's own orders raise too."""


class AllMarketsRateLimited(Refused):
    """The counter of orders in the whole account."""


class Session:
    def __init__(
        self,
        settings: Kraken,
        clock: Clock,
        credentials: Credentials | None,
        transport: Transport,
        nonce_file: Path | None,
    ) -> None:
        self._settings = settings
        self._url = settings.url
        self._clock = clock
        self._credentials = credentials
        self._transport = transport
        self._key = KeyState(credentials.key, nonce_file) if credentials else KeyState("", None)
        self._public_limit = RateLimiter(clock, per_second=1, burst=5)
        self._server_clock = ServerClock(clock)
        self._began = clock.monotonic()
        self._time_read_at = self._wary_until = self._resting_until = -math.inf
        self._rest, self._rest_cause = 0.0, ExchangeError()

    @property
    def tier(self) -> Tier:
        return TIERS["starter" if self._is_wary else self._settings.tier]

    @property
    def _is_wary(self) -> bool:
        return self._clock.monotonic() < self._wary_until

    def server_time(self) -> float:
        return self._server_clock.now() or self._clock.now()

    def checked_times(self, max_age: float = math.inf) -> tuple[float, float]:
        """This machine's time and Kraken's, which are within the limit of each other."""
        local, server = self._clock.now(), self._server_clock.now()
        is_fresh = self._clock.monotonic() - self._time_read_at <= max_age
        if server is not None and is_fresh and abs(local - server) <= MAX_CLOCK_SKEW:
            return local, server
        # The reading may be the one at fault: the monotonic clock stops while a machine sleeps.
        self._server_clock.forget()
        try:
            self._server_clock.set(self.get("Time", {}, replies.unix_time))
        except Refused as refusal:
            raise RetryLater(f"cannot check the clock: {refusal}") from None
        self._time_read_at = self._clock.monotonic()
        local, server = self._clock.now(), self.server_time()
        if abs(local - server) > MAX_CLOCK_SKEW:
            raise clock_wrong(local - server, "Kraken")
        return local, server

    def get(
        self,
        name: str,
        parameters: Parameters,
        parse: Parser[Result],
        shrink: Callable[[Row], object] | None = None,
    ) -> Result:
        self._public_limit.wait()
        query = f"?{urlencode(parameters)}" if parameters else ""
        reply = self._send("GET", PUBLIC + name + query, {}, b"", RetryLater)
        errors, result = self._opened(name, reply, RetryLater, shrink)
        if errors:
            is_refused = refusals.meaning_of(errors) is Meaning.REFUSED
            said = self._quotable(", ".join(errors))
            raise (
                Refused(said, f"Kraken refused: {said}") if is_refused else RetryLater(_answered(name, said))
            )
        return _parsed(name, result, parse, RetryLater)

    def post(
        self, name: str, parameters: Parameters, parse: Parser[Result], doubt: Doubt = RetryLater
    ) -> Result:
        """For calls that are safe to repeat: a refused nonce is followed by a larger one."""
        for lead in _LEADS:
            try:
                with suppress(RateLimited):  # the second try waits for the counter
                    return self._post(name, parameters, parse, doubt, lead=lead)
                return self._post(name, parameters, parse, doubt, lead=lead)
            except NonceRefused as refusal:
                said = refusal.reason
        raise self._rest_after(refusals.nonce_out_of_reach(said))

    def post_once(
        self, name: str, parameters: Parameters, parse: Parser[Result], expires_in: int = 0
    ) -> Result:
        """For a call that moves money. Kraken drops it if it arrives over `expires_in` seconds from now."""
        try:
            return self._post(name, parameters, parse, OutcomeUnknown, expires_in=expires_in)
        except NonceRefused as refusal:
            # Something on the way may have sent it twice, and this be the answer to the second.
            raise OutcomeUnknown(_answered(name, refusal.reason)) from None

    def _post(
        self,
        name: str,
        parameters: Parameters,
        parse: Parser[Result],
        doubt: Doubt,
        lead: int = 0,
        expires_in: int = 0,
    ) -> Result:
        key, secret = self._signing_key()
        self._wait_for_room(name)
        self.checked_times(MINUTE if expires_in else HOUR)
        # Held until the reply, so that nonces reach Kraken in the order in which they were taken.
        with self._key.held():
            # The nonce comes from the very reading that was checked, so no jump can slip in between.
            local, server = self.checked_times()
            nonce = self._key.next_nonce(local, lead)
            self._key.save()
            # Less a second, since the reading of Kraken's clock may be that far ahead.
            deadline = {"deadline": iso(int(server) + expires_in - 1)} if expires_in else {}
            body = urlencode({"nonce": nonce, **parameters, **deadline}).encode()
            headers = {
                "Content-Type": "application/x-www-form-urlencoded",
                "API-Key": key,
                "API-Sign": signature(PRIVATE + name, str(nonce), body, secret),
            }
            reply = self._send("POST", PRIVATE + name, headers, body, doubt)
        errors, result = self._opened(name, reply, doubt)
        if errors:
            raise self._failure(name, errors, doubt, has_result=bool(result))
        self._rest = 0
        return _parsed(name, result, parse, doubt)

    def _signing_key(self) -> tuple[str, bytes]:
        if self._credentials is None:
            raise refusals.no_key()
        if self._clock.monotonic() < self._resting_until:
            raise self._rest_cause.with_traceback(None)
        try:
            return self._credentials.key, base64.b64decode(self._credentials.secret, validate=True)
        except ValueError:
            raise refusals.not_base64() from None

    def _wait_for_room(self, name: str) -> None:
        # Some say that a history call counts 4.
        if cost := call_cost(name) * (2 if self._is_wary and name in HISTORY_CALLS else 1):
            with self._key.held():
                delay = self._key.counter.charge(cost, self.tier.calls, self._clock.monotonic())
                self._key.save()
            self._clock.sleep(delay)

    def _send(self, method: str, path: str, headers: Mapping[str, str], body: bytes, doubt: Doubt) -> Reply:
        started = self._clock.monotonic()
        try:
            reply = self._transport(method, self._url + path, headers, self._settings.timeout, body)
        except TransportError as error:
            problem = self._quotable(str(error))
            _log.debug("%s %s: %s", method, path, problem)
            failure = doubt if error.sent else RetryLater
            raise failure(f"no answer from {self._url}{path}: {problem}") from None
        elapsed = self._clock.monotonic() - started
        _log.debug("%s %s: HTTP %d in %.0f ms", method, path, reply.status, elapsed * 1000)
        return reply

    def _opened(
        self, name: str, reply: Reply, doubt: Doubt, shrink: Callable[[Row], object] | None = None
    ) -> tuple[list[str], object]:
        """Kraken itself always answers 200, so any other status comes from something on the way."""
        if reply.status != 200:
            text = reply.body.decode(errors="replace")
            said = "an HTML page" if text.lstrip().startswith("<") else self._quotable(text)
            raise doubt(_answered(name, f"HTTP {reply.status}" + (f": {said}" if said else "")))
        return _parsed(name, reply.body, lambda body: replies.envelope(decode(body, shrink)), doubt)

    def _failure(self, name: str, errors: list[str], doubt: Doubt, *, has_result: bool) -> ExchangeError:
        said = self._quotable(", ".join(errors))
        refused, answered = f"Kraken refused: {said}", _answered(name, said)
        match Meaning.DOUBT if has_result else refusals.meaning_of(errors):
            case Meaning.REFUSED:
                return Refused(said, refused)
            case Meaning.NO_SUCH_ORDER if name != "AddOrder":
                return OrderNotFound(said, refused)
            case Meaning.MARKET_TOO_FAST:
                return MarketRateLimited(said, refused)
            case Meaning.ALL_MARKETS_TOO_FAST:
                return AllMarketsRateLimited(said, refused)
            case Meaning.BAD_NONCE:
                return NonceRefused(said, refused)
            case Meaning.BAD_KEY:
                return self._rest_after(refusals.bad_key(said))
            case Meaning.BAD_ACCOUNT:
                return refusals.bad_account(said)
            case Meaning.NOT_PERMITTED:
                return refusals.not_permitted(said, name)
            case Meaning.TOO_FAST:
                self._slow_down()
                return RateLimited(f"{answered}; check kraken.tier, and that no other program uses the key")
            case Meaning.THROTTLED:
                until = re.search(r"\d{10}", said)
                seconds = int(until[0]) + 1 - self.server_time() if until else MINUTE
                return self._rest_after(RetryLater(answered), min(max(seconds, 1), _LOCKOUT))
            case Meaning.LOCKED_OUT:
                error = RetryLater(f"{answered}, so pyca leaves it alone for {duration(_LOCKOUT)}")
                return self._rest_after(error, _LOCKOUT)
            case Meaning.NEW_TO_PYCA | Meaning.NO_SUCH_ORDER if doubt is OutcomeUnknown:
                return UnclearRefusal(said, refused)
        return doubt(answered)

    def _rest_after(self, error: ExchangeError, seconds: float | None = None) -> ExchangeError:
        """Until then, calls fail unsent. Calling on would lock out every key at this address, or for longer."""
        if seconds is None:
            seconds = self._rest = min(4 * self._rest or _FIRST_REST, _LOCKOUT)
        self._resting_until, self._rest_cause = self._clock.monotonic() + seconds, error
        return error

    def _slow_down(self) -> None:
        now = self._clock.monotonic()
        if now - self._began > _FULL_DRAIN:
            if not self._is_wary:
                _log.warning(
                    "Kraken says that pyca calls too often, so it slows down for a day; check kraken.tier"
                )
            self._wary_until = now + DAY
        with self._key.held():
            self._key.counter.fill(self.tier.calls, now)
            self._key.save()

    def _quotable(self, text: str) -> str:
        return quotable(text, (self._credentials.key, self._credentials.secret) if self._credentials else ())


def _answered(name: str, said: str) -> str:
    return f"Kraken answered {name} with {said}"


def _parsed(name: str, document: object, parse: Parser[Result], doubt: Doubt) -> Result:
    try:
        return parse(document)
    except Unreadable as problem:
        raise doubt(f"Kraken's reply to {name} is unreadable: {problem}") from None


def unpack(headers: Mapping[str, str], body: bytes) -> Unpacked:
    if "API-Key" not in headers:
        return Unpacked({}, ())
    return Unpacked(dict(parse_qsl(body.decode())), (headers["API-Key"], headers["API-Sign"]), ("iban",))
