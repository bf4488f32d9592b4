"""Calls to Gemini: paced, signed, and sorted into an answer, a refusal or doubt."""

import base64
import json
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pyca.clock import Clock
from pyca.config.credentials import Credentials
from pyca.config.settings import Gemini
from pyca.exchange import MAX_CLOCK_SKEW, ExchangeError, NonceRefused, OutcomeUnknown, RetryLater
from pyca.exchange.gemini import refusals, replies
from pyca.exchange.gemini.nonces import Nonces
from pyca.exchange.gemini.wire import NEW_ORDER, WITHDRAW, signature
from pyca.exchange.http import Reply, Transport, TransportError
from pyca.exchange.http.documents import Unreadable, decode, quotable
from pyca.exchange.http.pacing import RateLimiter, ServerClock, clock_wrong
from pyca.exchange.http.recording import Unpacked

Result = TypeVar("Result")
Parser = Callable[[object], Result]
Doubt = type[RetryLater] | type[OutcomeUnknown]

_PROBE = "/v1/pubticker/btcusd"  # small, and any reply to it has a Date
_DATE_RESOLUTION = 1  # second
_log = logging.getLogger(__name__)


class Session:
    def __init__(
        self,
        settings: Gemini,
        clock: Clock,
        credentials: Credentials | None,
        transport: Transport,
        nonce_file: Path | None,
        key_words: refusals.KeyWords = refusals.TRADING_KEY,
    ) -> None:
        self._settings = settings
        self._key_words = key_words
        self._url = settings.url
        self._clock = clock
        self._credentials = credentials
        self._transport = transport
        self._nonces = Nonces(time_based=settings.nonce == "time", path=nonce_file if credentials else None)
        self._server_clock = ServerClock(clock)
        # At most 116 and 488 in any minute, where Gemini allows 120 and 600.
        self._public_limit = RateLimiter(clock, per_second=1.8, burst=8)
        self._private_limit = RateLimiter(clock, per_second=8, burst=8)

    def server_time(self) -> float:
        return self._server_clock.now() or self._clock.now()

    def checked_times(self) -> tuple[float, float]:
        """This machine's time and Gemini's, which are within the limit of each other."""
        local, server = self._clock.now(), self._server_clock.now()
        if server is not None and abs(local - server) <= MAX_CLOCK_SKEW:
            return local, server
        # The reading may be the one at fault: the monotonic clock stops while a machine sleeps.
        self._server_clock.forget()
        self._public_limit.wait()
        reply = self._send("GET", _PROBE, {}, RetryLater)
        local, server = self._clock.now(), self._server_clock.now()
        if server is None:
            raise RetryLater(
                f"cannot check the clock: Gemini's reply (HTTP {reply.status}) has no Date header"
            )
        if abs(local - server) > MAX_CLOCK_SKEW:
            raise clock_wrong(local - server, "Gemini")
        return local, server

    def get(self, path: str, parse: Parser[Result]) -> Result:
        self._public_limit.wait()
        return self._interpret(path, self._send("GET", path, {}, RetryLater), parse, RetryLater)

    def post(
        self, path: str, parameters: Mapping[str, object], parse: Parser[Result], doubt: Doubt = RetryLater
    ) -> Result:
        """For calls that are safe to repeat: a refused nonce is followed by a larger one."""
        for lead in self._nonces.leads:
            with suppress(NonceRefused):
                return self.post_once(path, parameters, parse, doubt, lead)
        # Another process may lead as far, and read Gemini's time up to a second later. Outwait it.
        self._clock.sleep(_DATE_RESOLUTION)
        with suppress(NonceRefused):
            return self.post_once(path, parameters, parse, doubt, lead)
        raise refusals.nonce_out_of_reach(self._settings, self._key_words)

    def post_once(
        self, path: str, parameters: Mapping[str, object], parse: Parser[Result], doubt: Doubt, lead: int = 0
    ) -> Result:
        if self._credentials is None:
            raise refusals.no_key()
        self._private_limit.wait()
        with self._nonces.turn():
            # The nonce comes from the very reading that was checked, so no jump can slip in between.
            fields = {"request": path, "nonce": self._nonces.take(*self.checked_times(), lead), **parameters}
            if self._settings.account:
                fields["account"] = self._settings.account
            payload = base64.b64encode(json.dumps(fields).encode()).decode()
            headers = {
                "Content-Type": "text/plain",
                "Content-Length": "0",
                "Cache-Control": "no-cache",
                "X-GEMINI-APIKEY": self._credentials.key,
                "X-GEMINI-PAYLOAD": payload,
                "X-GEMINI-SIGNATURE": signature(payload, self._credentials.secret),
            }
            reply = self._send("POST", path, headers, doubt)
        return self._interpret(path, reply, parse, doubt)

    def _send(self, method: str, path: str, headers: Mapping[str, str], doubt: Doubt) -> Reply:
        started = self._clock.monotonic()
        try:
            reply = self._transport(method, self._url + path, headers, self._settings.timeout)
        except TransportError as error:
            problem = self._quotable(str(error))
            _log.debug("%s %s: %s", method, path, problem)
            failure = doubt if error.sent else RetryLater
            raise failure(f"no answer from {self._url}{path}: {problem}") from None
        elapsed = self._clock.monotonic() - started
        _log.debug("%s %s: HTTP %d in %.0f ms", method, path, reply.status, elapsed * 1000)
        self._server_clock.observe(reply.headers.get("Date"), elapsed)
        return reply

    def _interpret(self, path: str, reply: Reply, parse: Parser[Result], doubt: Doubt) -> Result:
        if reply.status != 200:
            raise self._failure(path, reply, doubt)
        try:
            return parse(decode(reply.body))
        except Unreadable as problem:
            raise doubt(f"Gemini's reply to {path} is unreadable: {problem}") from None

    def _failure(self, path: str, reply: Reply, doubt: Doubt) -> ExchangeError:
        try:
            document = decode(reply.body)
        except Unreadable:
            document = None
        is_turned_down = refusals.turns_down(reply.status)
        if error := replies.error(document):
            reason, said = map(self._quotable, error)
            if is_turned_down and (
                refused := refusals.refusal(reason, said, self._settings, self._key_words)
            ):
                return refused
            if is_turned_down and (
                path == NEW_ORDER or (path.startswith(WITHDRAW) and doubt is OutcomeUnknown)
            ):
                return refusals.unclear(reason, said)
            said = self._quotable(f"{reason} {said}")
        else:
            text = reply.body.decode(errors="replace")
            said = "an HTML page" if text.lstrip().startswith("<") else self._quotable(text)
        failure = refusals.ReadRefused if is_turned_down and doubt is RetryLater else doubt
        return failure(f"Gemini answered {path} with HTTP {reply.status}" + (f": {said}" if said else ""))

    def _quotable(self, text: str) -> str:
        return quotable(text, (self._credentials.key, self._credentials.secret) if self._credentials else ())


def unpack(headers: Mapping[str, str], body: bytes) -> Unpacked:
    """Gemini takes a private call's parameters in a header."""
    if "X-GEMINI-PAYLOAD" not in headers:
        return Unpacked({}, ())
    parameters = json.loads(base64.b64decode(headers["X-GEMINI-PAYLOAD"]))
    return Unpacked(parameters, (headers["X-GEMINI-APIKEY"], headers["X-GEMINI-SIGNATURE"]))
