"""`pyca status` for people."""

from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from pyca import text
from pyca.cli.views.output import console, hanging
from pyca.reports.groups import Share
from pyca.reports.requests import as_rules, is_recent
from pyca.reports.rule_status import RuleStatus, book_figures, figures, notes, short_time
from pyca.reports.savings import Savings, worth_in_words
from pyca.reports.status import Status

_WIDTH = 80
_STYLES = {"active": "green", "paused": "yellow", "stopped": "yellow", "halted": "bold red"}


def print_status(status: Status, *, verbose: bool = False) -> None:
    screen = console()
    screen.width = min(screen.width, _WIDTH)
    screen.print(Text.assemble((status.paths.mode, "bold"), f": {status.headline}"))
    for savings in status.savings:
        screen.print()
        screen.print(_figures(savings))
        for note in savings.notes:
            screen.print(note, style="yellow")
    if not status.savings:
        screen.print("\nNothing has been bought or sold yet.")
    _print_section(screen, "You hold", _held(status))
    _print_section(screen, "Your wallet and the exchange", _whereabouts(status))
    _print_section(screen, "Baskets", _baskets(status))
    _print_section(screen, "Next", _next_steps(status, of_ended_requests=False))
    _print_section(screen, "One-off trades that have ended", _next_steps(status, of_ended_requests=True))
    _print_section(screen, "Waiting, as you asked", _needs(status, asked_for=True))
    if faults := list(_needs(status, asked_for=False)):
        _print_section(screen, "Needs you", faults)
    else:
        screen.print("\nNothing needs you.", style="green")
    if verbose:
        screen.print()
        for rule in as_rules(status.rules):
            screen.print(_panel(rule, status, is_narrow=screen.width < _WIDTH))
    elif status.rules:
        screen.print("--verbose adds each rule's trades and budget.", style="dim")


def _print_section(screen: Console, heading: str, lines: Iterable[Text]) -> None:
    for number, line in enumerate(lines):
        if not number:
            screen.print(f"\n{heading}", style="bold")
        screen.print(hanging(line, screen), soft_wrap=True)


def _figures(savings: Savings) -> RenderableType:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(justify="right", overflow="fold")
    table.add_column()
    *rows, (label, gain) = savings.figures
    for row in rows:
        table.add_row(*row)
    style = "" if not savings.gain else "green" if savings.gain > 0 else "red"
    table.add_row(label, Text(gain, style), Text(savings.gain_percent, style))
    return table


def _held(status: Status) -> Iterator[Text]:
    for position in (each for savings in status.savings for each in savings.held):
        amount = text.money(position.amount, position.pair.base)
        yield Text.assemble((amount, "bold"), worth_in_words(position, status.now, status.zone))


def _whereabouts(status: Status) -> Iterator[Text]:
    for each in status.whereabouts:
        for sentence in each.sentences(status.zone):
            yield Text.assemble((each.coin, "bold"), f": {sentence}")


def _baskets(status: Status) -> Iterator[Text]:
    for group in status.groups:
        if any(each.share for each in group.shares):
            yield Text.assemble((group.name, "bold"), f": {', '.join(map(_share_words, group.shares))}")


def _share_words(share: Share) -> str:
    aim = "" if share.weight is None else f" (weight {text.percent(round(share.weight, 3))})"
    return f"{share.coin} {share.share:.1%}{aim}"


def _next_steps(status: Status, *, of_ended_requests: bool) -> Iterator[Text]:
    for group in status.groups:
        lead = group.rules[0].book
        has_ended = lead.is_request and group.is_over
        if has_ended == of_ended_requests and (not has_ended or is_recent(lead, status.now)):
            yield Text.assemble((group.name, "bold"), f": {group.next_step(status.zone, status.now)}")


def _needs(status: Status, *, asked_for: bool) -> Iterator[Text]:
    for need in status.needs:
        if need.is_asked_for == asked_for:
            line = Text.assemble((f"{need.rule}: " if need.rule else "", "bold"), need.message)
            if need.since is not None:
                line.append(f" (for {need.age(status.now)}, since {short_time(need.since, status.zone)})")
            if need.step:
                line.append(f". {need.step}.")
            line.stylize("yellow" if asked_for else "red")
            yield line


def _panel(rule: RuleStatus, status: Status, *, is_narrow: bool) -> Panel:
    book = rule.book
    title = Text.assemble((book.label, "bold"), f": {book.side} {book.symbol}")
    if not (status.is_demo and rule.state == "active"):
        title.append(", ").append(rule.state, _STYLES.get(rule.state, "dim"))
    body = Group(_numbers(rule, is_narrow=is_narrow), Text(), _notes(rule, status))
    return Panel(body, box.ROUNDED, title=title, title_align="left", width=_WIDTH)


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
