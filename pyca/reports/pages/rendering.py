"""Templates to text. Every value is escaped, so users' names stay text."""

import base64
import gzip
import hashlib
import re
from decimal import Decimal
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import jinja2
from markupsafe import Markup, escape

from pyca import text

# The page may load nothing, and run nothing but its own scripts.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
_FIGURE = re.compile(r"(?<![^\s(])[+-]?\d[\d,.:-]{0,28}(?: [A-Z]{2,6}\b|(?<=\d))")


class Tile(NamedTuple):
    label: str
    value: str
    detail: str = ""
    tone: str = ""


def signed_money(amount: Decimal | float, currency: str) -> str:
    size = text.money(abs(Decimal(amount)), currency)
    return size if size == text.money(Decimal(0), currency) else f"{'+' if amount > 0 else '-'}{size}"


def _prose(message: str) -> Markup:
    """Messages put commands between backticks. A sum or a date is kept on one line."""
    whole = _FIGURE.sub(r'<span class="whole">\g<0></span>', str(escape(message)))
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", whole))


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
        prose=_prose,
        money=text.money,
        counted=text.counted,
        signed_money=signed_money,
        lead=text.signed_percent,
        duration=text.duration,
        price=text.price,
        percent=text.percent,
    )
    return environment


def packed(content: str) -> str:
    """For the browser to unpack when it needs it. Equal content gives equal text, so a refresh can tell."""
    return base64.b64encode(gzip.compress(content.encode(), 4, mtime=0)).decode()


def _permit(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


@cache
def chart_library() -> tuple[str, str]:
    """BokehJS from the installed package, packed, and the policy's permit for it."""
    from bokeh.util.paths import static_path

    parts = (static_path() / "js" / name for name in ("bokeh.min.js", "bokeh-api.min.js"))
    script = "\n".join(part.read_text(encoding="utf-8") for part in parts)
    return packed(script), _permit(script)


def render(template: str, *, refreshes: bool = False, has_charts: bool = False, **values: object) -> str:
    names = ["series.js", "drawing.js", "charts.js"] * has_charts + ["refresh.js"] * refreshes
    folder = files("pyca.reports.pages") / "templates"
    script = "\n".join((folder / name).read_text(encoding="utf-8") for name in names)
    library, library_permit = chart_library() if has_charts else ("", "")
    policy = f"{_POLICY}; script-src {_permit(script)} {library_permit}" if script else _POLICY
    if refreshes:
        policy += "; connect-src 'self'"
    page = _environment().get_template(template)
    return page.render(script=Markup(script), library=library, refreshes=refreshes, policy=policy, **values)
