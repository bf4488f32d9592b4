"""Reading the config file, with errors that name the file, the rule, the key and the fix."""

import re
import tomllib
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from pyca.config.baskets import BuyBasket, SellBasket
from pyca.config.locating import LONG_KEY, MOST_KEY_PARTS
from pyca.config.locating import find_config as find_config
from pyca.config.locating import read_content as read_content
from pyca.config.locating import search_paths as search_paths
from pyca.config.rules import BuyRule, SellRule
from pyca.config.settings import MAX_RULES, Config, did_you_mean
from pyca.errors import ConfigError
from pyca.files import decode

_MOST_ERRORS_SHOWN = 10
_DRY_RUN_ADVICE = "; a dry run is asked for on the command line: pyca --dry-run"
_KEY_ADVICE = "; the key never goes in this file: set PYCA_API_KEY and PYCA_API_SECRET, or credentials_dir"
_WITHDRAW_KEY_ADVICE = "; the key never goes in this file: set PYCA_WITHDRAW_KEY and PYCA_WITHDRAW_SECRET"
_ADVICE_FOR_KEY = {
    "dryrun": _DRY_RUN_ADVICE,
    "dry_run": _DRY_RUN_ADVICE,
    "api_key": _KEY_ADVICE,
    "api_secret": _KEY_ADVICE,
    "withdraw_key": _WITHDRAW_KEY_ADVICE,
    "withdraw_secret": _WITHDRAW_KEY_ADVICE,
    "max_price": "; it belongs to a [[buy]] rule, and a sell has `min_price`",
    "min_price": "; it belongs to a [[sell]] rule, and a buy has `max_price`",
    "symbol": " of a basket, whose `weights` name its markets; remove `symbol` or `weights`",
    "rebalance": " of a rule with one `symbol`; it belongs to a basket, which has `weights`",
    "symbols": "; several markets make a basket, as in weights = { btcusd = 70, ethusd = 30 }",
    "discount": "; it belongs to a [[buy]] rule, and a sell has `premium`",
    "premium": "; it belongs to a [[sell]] rule, and a buy has `discount`",
}
_SYNTAX_ADVICE = (
    (r"[\u201c\u201d\u2018\u2019]", 'that line has curly quotes, and needs straight ones: "'),
    (r"^\s*```", "remove the line of backticks"),
    (r"=\s*\$?\d[\d.]*,\d|=\s*\$\d", "a number takes a decimal point, and no comma or currency sign"),
    (r"=\s*(True|False|TRUE|FALSE|yes|no)\b", "write true or false, in lower case"),
    (r'=\s*"[^"]*\\', "put text that has backslashes in single quotes"),
    (r"=\s*([A-Za-z]|[\d.]+\s*[A-Za-z%])", 'text, durations and percentages need quotes, as in every = "1d"'),
)
_WORDING = {
    "missing": "is missing",
    "tuple_type": "must be a list; rules and `when` clauses take double brackets, as in [[buy]]",
    "model_type": "must be a table",
    "dict_type": "must be a table",
    "bool_type": "must be true or false, without quotes",
    "int_type": "must be a whole number, without quotes",
    "string_type": "must be text in quotes",
    "string_pattern_mismatch": "must be a currency such as USD or BTC",
}


def tidied(text: str) -> str:
    """With Unix line ends, and without the no-break spaces of text that was pasted from a web page."""
    return re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")


def read_text(path: Path) -> str:
    text = decode(read_content(path)).text
    if "\0" in text:
        raise ConfigError(f"{path}: is not text; save it with the encoding UTF-8")
    return tidied(text)


def read_document(path: Path) -> dict[str, Any]:
    """The file as plain TOML values, with numbers parsed straight to Decimal."""
    text = read_text(path)
    if long_key := LONG_KEY.search(text):
        number = text.count("\n", 0, long_key.start()) + 1
        raise ConfigError(
            f"{path}: line {number} joins more than {MOST_KEY_PARTS} names with dots; shorten it"
        )
    try:
        return tomllib.loads(text, parse_float=Decimal)
    except (ValueError, ArithmeticError, RecursionError) as error:
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1] if at else text.rstrip().rpartition("\n")[2]
        # The line itself is not shown: it could hold a secret.
        hint = next((f"; {advice}" for pattern, advice in _SYNTAX_ADVICE if re.search(pattern, line)), "")
        if "Cannot overwrite" in str(error):
            hint = "; that key is set twice, and each rule needs a [[buy]] or [[sell]] line of its own"
        raise ConfigError(f"{path}: is not valid TOML: {error}{hint}") from None


def load_config(path: Path) -> Config:
    return parse_config(read_document(path), path)


def parse_text(text: str) -> Config:
    """For TOML that pyca wrote itself."""
    return parse_config(tomllib.loads(text, parse_float=Decimal))


def parse_config(document: Mapping[str, Any], path: Path | None = None) -> Config:
    source = path or "config"
    rule_count = sum(len(rules) for side in ("buy", "sell") if isinstance(rules := document.get(side), list))
    if rule_count > MAX_RULES:
        raise ConfigError(f"{source}: has {rule_count} rules; the limit is {MAX_RULES}")
    context = {"path": path, "document": document, "folder": path.absolute().parent if path else Path.cwd()}
    try:
        return Config.model_validate(document, context=context)
    except ValidationError as invalid:
        # Inputs are left out because any of them could be a secret.
        errors = invalid.errors(include_input=False)[:_MOST_ERRORS_SHOWN]
        raise ConfigError("\n".join(f"{source}: {_explain(error, document)}" for error in errors)) from None


def _explain(error: ErrorDetails, document: Mapping[str, Any]) -> str:
    location = [part for part in error["loc"] if part != "[key]"]
    if error["type"] == "extra_forbidden":
        problem = f"is not a known key{_advice_for_unknown(location)}"
    elif error["type"] == "missing" and location[-1] == "symbol":
        problem = (
            'is missing; write symbol = "btcusd", or for several coins weights = { btcusd = 70, ethusd = 30 }'
        )
    elif location[-1:] in (["max_price"], ["min_price"], ["was"]) and _is_table_for_one_market(
        location, document
    ):
        problem = "is a table by symbol only in a basket, which has `weights`; give one value"
    elif error["type"] == "tuple_type" and location[-1] not in ("buy", "sell", "when", "holding", "withdraw"):
        problem = f"must be a list, as in {location[-1]} = [...]"
    else:
        message = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
        problem = _WORDING.get(error["type"], message)

    rule = ""
    if len(location) > 1 and location[0] in ("buy", "sell") and isinstance(location[1], int):
        table = document[str(location[0])][location[1]]
        name = table.get("name") if isinstance(table, dict) else None
        rule = (
            f'{location[0]} rule "{name}"'
            if isinstance(name, str)
            else f"{location[0]} rule {location[1] + 1}"
        )
        location = location[2:]
    elif len(location) > 1 and location[0] == "holding" and isinstance(location[1], int):
        rule, location = f"holding {location[1] + 1}", location[2:]
    elif len(location) > 1 and location[0] == "withdraw" and isinstance(location[1], int):
        table = document["withdraw"][location[1]]
        coin = str(table.get("coin")) if isinstance(table, dict) and "coin" in table else ""
        is_a_name = coin.isalnum() and len(coin) <= 12
        rule, location = f"withdraw {coin.upper() if is_a_name else location[1] + 1}", location[2:]
    key = f"`{'.'.join(map(str, location))[:100]}`" if location else ""
    return f"{': '.join(filter(None, (rule, key)))} {problem}".strip()


def _is_table_for_one_market(location: list[int | str], document: Mapping[str, Any]) -> bool:
    if len(location) != 3 or location[0] not in ("buy", "sell"):
        return False
    table = document[str(location[0])][location[1]]
    return "weights" not in table and isinstance(table[location[2]], dict)


def _advice_for_unknown(location: list[int | str]) -> str:
    key = str(location[-1])
    if location[0] == "withdraw" and key in ("amount", "every", "symbol"):
        return "; a [[withdraw]] sends all of its `coin` but `keep`, once that is more than `above`"
    if location[0] not in ("buy", "sell") and key in (*_RULE_KEYS["buy"], *_RULE_KEYS["sell"]):
        return "; it belongs to a rule, between a [[buy]] or [[sell]] line and the next [table]"
    if len(location) > 3 and key in ("symbol", "weights", "rebalance", "spread"):
        return "; it belongs to the rule, above its first `when`"
    if key in _ADVICE_FOR_KEY:
        return _ADVICE_FOR_KEY[key]
    if key in Config.model_fields:
        return "; it belongs at the top of the file, above the first [table]"
    keys = _RULE_KEYS[str(location[0])] if len(location) == 3 and location[0] in _RULE_KEYS else None
    keys = keys or _keys(_model_at(location[:-1]))
    return did_you_mean(key, keys) or f"; the keys here are {', '.join(keys)}"


def _model_at(location: list[int | str]) -> type[BaseModel]:
    sides: dict[object, type[BaseModel]] = {"buy": BuyRule, "sell": SellRule}
    model = sides.get(location[0], Config) if location else Config
    for part in location:
        if part in model.model_fields:
            annotation = model.model_fields[str(part)].annotation
            inner = (annotation, *get_args(annotation))
            model = next(each for each in inner if isinstance(each, type) and issubclass(each, BaseModel))
    return model


def _keys(*models: type[BaseModel]) -> list[str]:
    return list({field.alias or name: None for model in models for name, field in model.model_fields.items()})


_RULE_KEYS = {"buy": _keys(BuyRule, BuyBasket), "sell": _keys(SellRule, SellBasket)}
