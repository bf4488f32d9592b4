"""Every check in turn, and how a finding is shown."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain

from pyca.clock import Clock
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.daemon import logs
from pyca.exchange.http.transport import RequestsTransport
from pyca.model import exact_arithmetic
from pyca.setup.doctor import machine, messages
from pyca.setup.doctor.account import Account
from pyca.setup.doctor.findings import Finding
from pyca.text import counted

_MARGIN = " " * 18


def examine(
    config: Config, paths: StatePaths, clock: Clock, *, dry_run: bool, send: bool, ping: bool
) -> Iterator[Finding]:
    logs.hide_urls(config)
    with closing(RequestsTransport()) as transport, exact_arithmetic():
        for finding in chain(
            machine.check_config(config, paths, clock.now(), dry_run=dry_run),
            machine.check_permissions(config, paths),
            machine.check_ledger(config, paths),
            Account(config, paths, clock, transport).check(),
            machine.check_candles(config, paths, clock.now()),
            machine.check_gpu(config),
            messages.check_alerts(config, paths, send=send),
            messages.check_ping(config, paths, send=ping),
        ):
            yield replace(finding, detail=logs.redact(finding.detail))


def lines_of(finding: Finding) -> str:
    status = finding.status.upper() if finding.status == "fail" else finding.status
    lines = [f"{status:<6}{finding.name:<12}{finding.detail}"]
    if finding.fix:
        lines.append(f"fix: {finding.fix}")
    return "\n".join(lines).replace("\n", f"\n{_MARGIN}")


def verdict(findings: list[Finding]) -> str:
    failures, warnings = (sum(each.status == status for each in findings) for status in ("fail", "warn"))
    return f"{counted(failures, 'failure')}, {counted(warnings, 'warning')}. Nothing was traded."
