"""Templates to text. Every value is escaped, so users' names stay text."""

import base64
import hashlib
import re
from decimal import Decimal
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import jinja2
from markupsafe import Markup, escape

from pyca import text

# The page may load nothing, and run nothing but the dashboard's own script.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"


class Tile(NamedTuple):
    label: str
    value: str
    detail: str
    tone: str = ""


def signed_money(amount: Decimal | float, currency: str) -> str:
    size = text.money(abs(Decimal(amount)), currency)
    return size if size == text.money(Decimal(0), currency) else f"{'+' if amount > 0 else '-'}{size}"


def signed_bps(edge: float) -> str:
    return f"{round(edge, 1) + 0.0:+,.1f} bps".replace("+0.0 ", "0.0 ")


def _with_code(message: str) -> Markup:
    """Messages put commands between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pyca.reports.pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        prose=_with_code,
        money=text.money,
        counted=text.counted,
        signed_money=signed_money,
        bps=signed_bps,
        duration=text.duration,
        price=text.price,
        percent=text.percent,
    )
    return environment


def render(template: str, *, refreshes: bool = False, **values: object) -> str:
    script, policy = "", _POLICY
    if refreshes:
        script = files("pyca.reports.pages").joinpath("templates", "refresh.js").read_text(encoding="utf-8")
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        policy += f"; connect-src 'self'; script-src 'sha256-{digest}'"
    return _environment().get_template(template).render(script=Markup(script), policy=policy, **values)
