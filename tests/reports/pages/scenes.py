"""Ledgers as savers have them, and their pages."""

from contextlib import closing, contextmanager
from datetime import UTC, datetime

import tomlkit

from benchmarks.page import write_large_ledger
from pyca.config.loading import load_config
from pyca.config.state import StatePaths
from pyca.daemon.publisher import Publisher
from pyca.ledger.files import locked
from pyca.model import DAY
from pyca.reports.pages.page import build_page
from tests.reports.ledgers import saved
from tests.world import START, World, rule

SPLIT_NUMBERS = """() => {
    const split = [], texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
        for (const found of texts.currentNode.data.matchAll(/\\d[\\d,.]*\\d/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, found.index);
            range.setEnd(texts.currentNode, found.index + found[0].length);
            const boxes = [...range.getClientRects()];
            const card = texts.currentNode.parentElement.closest(".tiles > div, .figures, .inside, main");
            const isOutside = boxes.some((box) => box.right > card.getBoundingClientRect().right + 1);
            if (isOutside || new Set(boxes.map((box) => box.top)).size > 1) split.push(found[0]);
        }
    }
    return split;
}"""


@contextmanager
def running(paths, config):
    """As a daemon that has just ticked leaves its folder."""
    with locked(paths), closing(Publisher(config, paths)) as publisher:
        publisher.ticked(None, [])
        yield publisher


def config_from_file(world, folder):
    (folder / "pyca.toml").write_text(tomlkit.dumps(world.config.document))
    return load_config(folder / "pyca.toml")


def page_of(world, folder):
    """The file, with the daemon running."""
    paths, config, file = saved(world, folder), config_from_file(world, folder), folder / "page.html"
    with running(paths, config):
        file.write_text(build_page(paths, config, world.time.now()))
    return file


def no_fills(folder):
    return page_of(World(rule(max_price=100), rule("later", start="2027-01-01")).settle(), folder)


def eight_rules(folder):
    """After 100 days. `trim` has had no ether to sell since day 20."""
    weekly = {"every": "10d"}
    world = World(
        rule("bitcoin", **weekly),
        rule("dips", discount="2%", **weekly),
        rule("bargains", max_price=10_000, **weekly),
        rule("shib", symbol="shibusd", amount=250_000, **weekly),
        rule("a-rule-with-a-very-long-name-indeed", amount=1234.56, **weekly),
        rule("next-year", start="2027-01-01"),
        sells=[
            rule("trim", symbol="ethusd", amount="0.5 ETH", **weekly),
            rule("income", amount=20, **weekly),
        ],
        balances={"USD": 10**7, "BTC": 1, "ETH": 1},
        limits={"USD": {"per_day": 10**6}},
    )
    for day in range(0, 101, 10):
        world.time.advance_to(START + day * DAY)
        world.set_price("btcusd", 80_000 + 900 * (day % 30) + 50 * day)
        world.settle(fill=True)
    return page_of(world, folder)


def ten_years(folder):
    paths, file = StatePaths(folder, "demo"), folder / "page.html"
    write_large_ledger(paths, 3650)
    config = load_config(paths.file("config.toml"))
    file.write_text(build_page(paths, config, datetime(2026, 1, 1, tzinfo=UTC).timestamp()))
    return file


def drawn(page):
    """Once the charts have caught up with whatever was last done."""
    page.wait_for_function(
        """() => [...document.querySelectorAll("rule-charts")].every((charts) => charts.ariaBusy === "false"
            && (charts.closest("details:not([open])") || !charts.querySelector(".plot:not([aria-busy=false])")))"""
    )
    return page


def open_row(page, name):
    row = page.locator(".row", has=page.get_by_role("heading", name=name, exact=True))
    if row.get_attribute("open") is None:
        row.locator("summary").first.click()
    drawn(page)
    return row


def readings(scope):
    pairs = "all => all.map(each => [each.dataset.reading, each.textContent.replaceAll('\\u00a0', ' ')])"
    return dict(scope.locator("[data-reading]").evaluate_all(pairs))


def tiles(page):
    return dict(
        zip(*(page.locator(f".tiles {part}").all_inner_texts() for part in ("dt", ".big")), strict=True)
    )


def badges(page):
    rows = page.locator(".row > summary")
    return dict(zip(*(rows.locator(part).all_inner_texts() for part in ("h2", ".badge")), strict=True))
