"""Every check in turn, and how a finding is shown."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

from pyca.clock import Clock
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.daemon import logs
from pyca.exchange.http.recording import Recorder
from pyca.exchange.http.transport import RequestsTransport
from pyca.exchange.venues import venue_of
from pyca.model import exact_arithmetic
from pyca.reports.output import replacing
from pyca.setup.doctor import machine, messages, trial
from pyca.setup.doctor.account import Account
from pyca.setup.doctor.findings import Finding
from pyca.setup.doctor.withdrawals import Withdrawals
from pyca.text import counted

_MARGIN = " " * 18


def examine(
    config: Config,
    paths: StatePaths,
    clock: Clock,
    *,
    dry_run: bool,
    send: bool,
    ping: bool,
    consent: trial.Consent | None = None,
    record: Path | None = None,
    only_withdrawals: bool = False,
) -> Iterator[Finding]:
    """With `consent` to ask, it ends with a test order."""
    logs.hide_urls(config)
    with ExitStack() as stack:
        recorder = Recorder(stack.enter_context(closing(RequestsTransport())), clock, venue_of(config).unpack)
        if record:
            stack.callback(_save, recorder, record)
        stack.enter_context(exact_arithmetic())
        account = Account(config, paths, clock, recorder, recorder.hide)
        withdrawals = Withdrawals(config, paths, clock, recorder, recorder.hide)
        checks = chain(
            machine.check_config(config, paths, clock.now(), dry_run=dry_run),
            machine.check_permissions(config, paths),
            machine.check_ledger(config, paths),
            account.check(),
            withdrawals.check(needs_key=False),
            machine.check_candles(config, paths, clock.now()),
            machine.check_gpu(config),
            messages.check_alerts(config, paths, send=send),
            messages.check_ping(config, paths, send=ping),
            account.try_an_order(consent) if consent else (),
        )
        if only_withdrawals or (config.only_withdraws and not consent):
            # The user that withdraws cannot see the ledger's folder.
            own = replace(paths, folder=paths.journal.parent)
            checks = chain(
                machine.check_config(config, own, clock.now(), dry_run=dry_run),
                withdrawals.check(needs_key=True),
                messages.check_alerts(config, own, send=send),
            )
        for finding in checks:
            yield replace(finding, detail=logs.redact(finding.detail))


def _save(recorder: Recorder, path: Path) -> None:
    with replacing(path, mode=0o600) as file:  # it shows the account's balances
        file.write(recorder.as_json())


def lines_of(finding: Finding) -> str:
    status = finding.status.upper() if finding.status == "fail" else finding.status
    lines = [f"{status:<6}{finding.name:<12}{finding.detail}"]
    if finding.fix:
        lines.append(f"fix: {finding.fix}")
    return "\n".join(lines).replace("\n", f"\n{_MARGIN}")


def verdict(findings: list[Finding]) -> str:
    failures, warnings = (sum(each.status == status for each in findings) for status in ("fail", "warn"))
    is_in_doubt = any((each.name, each.status) == (trial.NAME, "fail") for each in findings)
    ending = "The test order did not pass: read its lines above." if is_in_doubt else "Nothing was traded."
    return f"{counted(failures, 'failure')}, {counted(warnings, 'warning')}. {ending}"
