"""`pyca status` for people."""

from rich import box
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from pyca.cli.views.output import console
from pyca.reports.status import RuleStatus, Status, book_figures, figures, notes, short_time

_WIDTH = 80
_STYLES = {"active": "green", "paused": "yellow", "stopped": "yellow", "halted": "bold red"}


def print_status(status: Status) -> None:
    screen = console()
    screen.print(Text.assemble((status.paths.mode, "bold"), f": {status.headline}"), soft_wrap=True)
    for incident in status.incidents:
        since = short_time(incident.since, status.zone)
        screen.print(f"! since {since}: {incident.message}", style="red", soft_wrap=True)
    if not status.rules:
        screen.print("The ledger has no rules yet.")
    for rule in status.rules:
        book = rule.book
        title = Text.assemble((book.name, "bold"), f": {book.side} {book.symbol}")
        if not (status.is_demo and rule.state == "active"):
            title.append(", ").append(rule.state, _STYLES.get(rule.state, "dim"))
        body = Group(_numbers(rule, is_narrow=screen.width < _WIDTH), Text(), _notes(rule, status))
        screen.print(Panel(body, box.ROUNDED, title=title, title_align="left", width=_WIDTH))


def _numbers(rule: RuleStatus, *, is_narrow: bool) -> RenderableType:
    table = Table.grid(padding=(0, 2))
    if is_narrow:
        table.add_column(style="dim", no_wrap=True)
        table.add_column(justify="right", overflow="fold")
        for row in (*figures(rule), ("", ""), *book_figures(rule.book)):
            table.add_row(*row)
        return table
    for _ in range(2):
        table.add_column(style="dim", min_width=13)
        table.add_column(justify="right", overflow="fold", min_width=16)
    for traded, held in zip(figures(rule), book_figures(rule.book), strict=True):
        table.add_row(*traded, f"  {held[0]}", held[1])
    return table


def _notes(rule: RuleStatus, status: Status) -> RenderableType:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True, min_width=13)
    table.add_column(overflow="fold")
    for label, note in notes(rule, status.zone):
        table.add_row(label, note)
    return table
