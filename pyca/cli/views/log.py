"""`pyca log`, printed as it is read: a ledger can hold millions of events."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo

from rich.text import Text

from pyca.cli.views.output import console, hanging
from pyca.model import Event
from pyca.reports.log import Answer, event_document
from pyca.reports.output import write_json_list


def print_events(events: Iterable[Event], zone: tzinfo) -> int:
    count = 0
    for event in events:
        rule = f"{event.rule}: " if event.rule else ""
        when = datetime.fromtimestamp(event.time, zone)
        print(f"{when:%Y-%m-%d %H:%M:%S %Z}  {rule}{_one_line(event.message)}")
        count += 1
    return count


def _one_line(message: str) -> str:
    """An exchange's words may hold line ends, or what a terminal would obey."""
    return (
        message if message.isprintable() else "".join(each if each.isprintable() else " " for each in message)
    )


def print_answers(answers: Sequence[Answer], moment: float, zone: tzinfo) -> None:
    screen = console()
    day = datetime.fromtimestamp(moment, zone)
    screen.print(f"On {day:%A} {day.day} {day:%B %Y}", style="bold")
    for answer in answers:
        line = Text.assemble((f"{answer.rule}: " if answer.rule else "", "bold"), _one_line(answer.message))
        screen.print(hanging(line, screen), soft_wrap=True)


def print_log_json(events: Iterable[Event], answers: Sequence[Answer]) -> None:
    sys.stdout.write("{\n")
    write_json_list("events", (json.dumps(event_document(event)) for event in events), sys.stdout)
    sys.stdout.write(f'  "answers": {json.dumps([answer._asdict() for answer in answers])}\n}}\n')
