"""The manual is held to the product: its keys, options, links, configs, commands and worked numbers."""

import re
import shlex
import tomllib
from decimal import Decimal
from pathlib import Path

import pytest
import typer

from pyca.cli import app
from pyca.cli.context import read_config
from pyca.config import baskets, holdings, rules, settings, withdrawals
from pyca.model import DAY, HOUR
from tests.processes.rig import Rig
from tests.world import World, about, rule

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]


def name_of(page):
    return str(page.relative_to(ROOT))


each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def section(page, heading):
    return (DOCS / page).read_text().split(f"{heading}\n")[1].split("\n## ")[0]


def table(text):
    """The cells of the first table, under its header."""
    _, _, *rows = re.search(r"(?:^\|.*\n)+", text, re.MULTILINE)[0].splitlines()
    return [[cell.strip(" `") for cell in row.strip("|").split("|")] for row in rows]


def dollars(cell):
    return Decimal(cell.lstrip("$").replace(",", ""))


def world_of(text):
    """The real engine, on the first config that the text shows."""
    (buy,) = tomllib.loads(re.search(r"```toml\n(.*?)```", text, re.DOTALL)[1], parse_float=Decimal)["buy"]
    return World(buy | {"jitter": "0s"})


def keys_of(*models):
    return {field.alias or name for model in models for name, field in model.model_fields.items()}


def commands(group=None, prefix="pyca"):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield (
                f"{prefix} {name}",
                {flag for option in command.params for flag in option.opts if flag.startswith("--")},
            )


@pytest.mark.parametrize(
    ("page", "heading", "keys"),
    [
        (
            "reference/config.md",
            "## Top level",
            keys_of(settings.Config)
            - {
                "gemini",
                "kraken",
                "limits",
                "buy",
                "sell",
                "holding",
                "withdraw",
                "analytics",
                "paper",
                "alerts",
            },
        ),
        ("reference/config.md", "## gemini", keys_of(settings.Gemini)),
        ("reference/config.md", "## kraken", keys_of(settings.Kraken)),
        ("reference/config.md", "## limits", keys_of(settings.Limit)),
        (
            "reference/config.md",
            "## buy and sell",
            keys_of(rules.BuyRule, rules.SellRule, baskets.BuyBasket) - {"when"},
        ),
        ("reference/config.md", "## when", keys_of(rules.When, rules.SellWhen)),
        ("reference/config.md", "## holding", keys_of(holdings.Holding)),
        ("reference/config.md", "## withdraw", keys_of(withdrawals.Withdraw)),
        ("reference/config.md", "## analytics", keys_of(settings.Analytics)),
        ("reference/config.md", "## paper", keys_of(settings.Paper)),
        ("reference/alerts.md", "# Alerts", keys_of(settings.Alerts)),
    ],
)
def test_every_config_key_is_documented_and_no_other(page, heading, keys):
    assert set(re.findall(r"^\| `(\w+)` \|", section(page, heading), re.MULTILINE)) == keys


def test_every_command_and_option_is_documented():
    page = (DOCS / "reference/commands.md").read_text()
    for command, options in commands():
        (row,) = [line for line in page.splitlines() if re.match(rf"\| `{command}[ `]", line)]
        documented = set(
            re.findall(r"--[a-z-]+", row + section("reference/commands.md", "## Shared options"))
        )
        assert options <= documented, command


@each_page
def test_commands_that_a_page_shows_exist_with_those_options(page):
    known = dict(commands())
    shown = [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    for line in shown + re.findall(r"`([^`\n]*pyca [^`\n]*)`", page.read_text()):
        if call := re.search(r"(?:^|[ /])(pyca (?:history )?(?!pyca\b)[a-z]+)\b(?![./])([^#|>&]*)", line):
            is_prose = line not in shown and not line.startswith(("pyca", "sudo -u"))
            if not is_prose and call[1] != "pyca history":
                assert set(re.findall(r"--[a-z-]+", call[2])) <= known[call[1]] | {"--help"}, line


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in {
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            }


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=name_of)
def test_configs_that_a_page_shows_are_valid(page, tmp_path):
    for example in blocks(page, "python"):
        for name in re.findall(r'plugin = "(\w+\.py):', page.read_text()):
            if "signal_plugin" in example:
                (tmp_path / name).write_text(example)
    (tmp_path / "fng.csv").write_text("date,value,classification\n2024-01-01,20,Extreme Fear\n")
    a_rule = '[[buy]]\nname = "a"\nsymbol = "btcusd"\namount = 25\nevery = "1d"\n'
    for block in blocks(page, "toml"):
        if "project" not in tomllib.loads(block):
            is_a_fragment = "[[buy.when]]" in block and "[[buy]]" not in block
            (tmp_path / "pyca.toml").write_text(a_rule + block if is_a_fragment else block)
            assert read_config(tmp_path / "pyca.toml").model_fields_set


def test_the_index_lists_every_page():
    linked = {
        (DOCS / target).resolve() for target in re.findall(r"\]\(([^)#]+)", (DOCS / "README.md").read_text())
    }
    assert set(DOCS.rglob("*.md")) - linked == {DOCS / "README.md"}


@pytest.mark.parametrize(
    "term", ["post-only", "maker", "slot", "budget", "reserve", "forgone", "pace", "twin", "ladder"]
)
def test_the_glossary_has_a_term_and_the_readmes_opening_does_without_it(term):
    assert f"| **{term}** |" in (DOCS / "glossary.md").read_text().lower()
    assert term not in (ROOT / "README.md").read_text().split("\n## ")[0].lower()


def test_ten_days_offline_buy_what_the_guide_says():
    for catch_up, bought, forgone in table(section("guide/waiting.md", "## After a wait, what will it buy?")):
        world = World(rule(amount=25, **tomllib.loads(f"catch_up = {catch_up}"))).settle(fill=True)
        world.time.sleep(10 * DAY)
        world.restart()
        assert world.settle(fill=True).debited() == about(25 + dollars(bought))
        assert dollars(bought) + dollars(forgone) == 10 * 25


def test_the_guides_ladder_rests_at_its_prices():
    text = section("guide/tuning.md", "## Wait for a dip")
    world = world_of(text).settle().run(4 * HOUR, step=600)
    assert [[order.price for order in world.orders]] == [list(map(dollars, row)) for row in table(text)]


def test_the_guides_tilt_buys_its_sums():
    text = section("guide/tuning.md", "## Buy more when it falls")
    world, total = world_of(text), 0
    for day, trend, bought, reserve in table(text):
        world.set_signals(regimes_trend=trend)
        total += dollars(bought)
        assert world.settle(fill=True).debited() == about(total)
        assert total + dollars(reserve) == 20 + 25 * int(day)
        world.time.sleep(DAY)


def test_getting_started_runs_as_written(pyca, tmp_path, user_env):
    def lines(heading):
        text = section("guide/getting-started.md", heading)
        return [
            line for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL) for line in block.splitlines()
        ]

    for line in (*lines("## 1. The demo"), *lines("## 2. Your plan")):
        assert pyca(*shlex.split(line)[1:]).stdout
    assert (tmp_path / "demo.html").exists()

    _, key, doctor, run, status, export = (shlex.split(line)[1:] for line in lines("## 4. Practice"))
    with Rig(tmp_path, user_env) as rig:
        rig.environment = user_env | dict(assignment.split("=") for assignment in key)
        (tmp_path / "practice.toml").write_text(rig.start_practice())
        assert "is cancelled" in rig.command(*doctor, "--yes")
        daemon = rig.start_daemon(*run)
        rig.wait_for("bought")
        rig.stop(daemon)
        assert "practice-btc" in rig.command(*status)
        assert "practice-btc,btcusd,buy" in rig.command(*export)
