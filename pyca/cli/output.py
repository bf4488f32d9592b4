"""Results go to stdout; progress and warnings to stderr."""

import json
import sys
from decimal import Decimal

from rich.console import Console
from rich.progress import Progress

from pyca.text import plain


def console(*, stderr: bool = False) -> Console:
    """Markup is off so that users' names stay text. Piped output is wide enough never to cut a number."""
    stream = sys.stderr if stderr else sys.stdout
    return Console(
        stderr=stderr, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else 120
    )


def progress_bar() -> Progress:
    """Drawn only on a terminal."""
    return Progress(console=console(stderr=True), transient=True, disable=not sys.stderr.isatty())


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


def print_json(document: object) -> None:
    """Decimals become plain decimal strings."""
    print(json.dumps(document, indent=2, default=_decimal_text, allow_nan=False))


def _decimal_text(value: Decimal) -> str:
    return plain(value)
