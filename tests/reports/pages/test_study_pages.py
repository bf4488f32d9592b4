import tomllib
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

from pyca.analytics.device import choose_device
from pyca.backtest.comparison import backtest
from pyca.backtest.results import AxisValues, Fold, TuneResult, Verdict
from pyca.backtest.study import prepare_study
from pyca.backtest.wealth import Wealth
from pyca.backtest.windows import run_windows
from pyca.currencies import Pair
from pyca.history.generated import generate
from pyca.model import DAY
from pyca.reports.pages.analysis_page import write_analysis_page
from pyca.reports.pages.heat_maps import heat_maps
from pyca.reports.pages.study_pages import write_backtest_page, write_tune_page
from pyca.signals.analysis import analyze
from pyca.signals.running import Markets
from tests.reports.ledgers import HOSTILE
from tests.reports.pages.scenes import drawn, readings
from tests.world import START, config_of, rule


@pytest.fixture(scope="module")
def study():
    buys = [rule(HOSTILE, discount="2%", reprice_after="6h"), rule("never", max_price=1)]
    config = config_of({"buy": [*buys, rule("later", start="2030-01-01")]})
    return prepare_study(config, Markets({"btcusd": generate(3, 20, start=START - 10 * DAY)}))


def searched(study, edges):
    """A result whose values are their own indices."""
    axes = [
        AxisValues(f"{HOSTILE}.{axis}", tuple(map(str, range(size)))) for axis, size in enumerate(edges.shape)
    ]
    index = tuple(map(int, np.unravel_index(np.nanargmax(edges), edges.shape)))
    best = {axis.key: str(at) for axis, at in zip(axes, index, strict=True)}
    return TuneResult(
        study=study,
        axes=axes,
        edges_bps=edges,
        best_index=index,
        best=best,
        best_edge_bps=float(edges[index]),
        neighbours=[],
        edge_bps=-4.5,
        p_value=0.42,
        folds=[Fold(START, START + DAY, best, 9.0, -4.5, 0.09, -0.045)],
        periods=20,
        verdict=Verdict.NO_EDGE,
        leads_percent=edges / 100,
        best_wealth=Wealth(Decimal(1012), Decimal(1000), "USD"),
        config_lines=['discount = "2%"'],
        lead_percent=-0.045,
        detectable_lead_percent=0.3,
        markets=[],
        notes=["A note."],
    )


def assert_reads_on_a_phone(page):
    """Nothing in a table is cut off or has to be scrolled to, and no text is tiny."""
    cut_off = "all => all.filter(e => e.getBoundingClientRect().right > innerWidth || e.scrollWidth > e.clientWidth + 1)"
    assert page.locator("td:visible").evaluate_all(f"{cut_off}.map(e => e.innerText)") == []
    sizes = "all => all.map(e => parseFloat(getComputedStyle(e).fontSize))"
    assert min(page.locator(":is(td, th, p, li, dt, dd):visible").evaluate_all(sizes)) >= 12


def test_the_backtests_page_says_what_was_put_in_and_what_it_became(study, tmp_path, visit, serious_findings):
    result = replace(backtest(study), windows=run_windows(study, 4 * DAY, 2 * DAY))
    write_backtest_page(result, tmp_path / "page.html")
    page = drawn(visit(tmp_path / "page.html", 320))
    assert page.locator("h2").all_inner_texts() == ["Total", "Many start dates", HOSTILE, "never", "later"]
    assert "It never traded" in page.inner_text("main") and study.warnings[0] in page.inner_text("main")
    assert page.locator(".bars > span").count() == 9 and "bps" not in page.inner_text("main")
    for card, each in zip(page.locator("section").all()[2:4], result.rules, strict=False):
        wealth = each.outcome.granted + each.outcome.gain
        told = f"put in {each.outcome.granted:,.2f} USD, and ended with {wealth:,.2f} USD"
        assert told in " ".join(card.locator(".headline").inner_text().split())
        lead = readings(card)["lead"].removesuffix(" USD")
        assert float(lead) == pytest.approx(float(each.outcome.gain - each.twin.gain), abs=0.006)
    assert_reads_on_a_phone(page)
    assert serious_findings(page) == []


def test_the_tunes_page_gives_advice_and_explains_its_marked_cell(study, tmp_path, visit, serious_findings):
    result = searched(study, np.array([[-30.0, 1], [0, np.nan], [5, 12]]))
    write_tune_page(replace(result, best_index=(2, 0)), tmp_path / "page.html")
    page = visit(tmp_path / "page.html", 320, "dark")
    assert page.inner_text(".advice").startswith("Keep plain DCA: ") and page.locator("#lines").count() == 0
    cells = page.locator(".heat tbody td")
    assert cells.all_inner_texts() == ["-0.30%", "+0.01%", "0.00%", "-", "+0.05%", "+0.12%"]
    assert len(set(cells.evaluate_all("all => all.map(cell => getComputedStyle(cell).backgroundColor)"))) >= 5
    assert page.inner_text(".heat .best") == "+0.05%" and "gained most steadily" in page.inner_text("main")
    assert_reads_on_a_phone(page)
    assert page.locator("img").count() == 0 and serious_findings(page) == []

    write_tune_page(replace(result, verdict=Verdict.TOO_LITTLE_HISTORY), tmp_path / "page.html")
    assert "1,012" not in (tmp_path / "page.html").read_text()

    write_tune_page(replace(result, verdict=Verdict.BEATS_PLAIN), tmp_path / "page.html", "pyca tune --write")
    page = visit(tmp_path / "page.html", 320)
    assert tomllib.loads(page.inner_text("#lines")) == {"discount": "2%"}
    assert page.inner_text("#command") == "pyca tune --write"


def test_the_regimes_page_sets_each_regime_beside_any_day(tmp_path, visit, serious_findings):
    candles, config = generate(3, 200), config_of({"buy": [rule()]})
    analysis = analyze(config, Markets({"btcusd": candles}), "btcusd", ["regimes"], choose_device("cpu"))
    write_analysis_page(analysis, candles, HOSTILE, Pair("", ""), config, tmp_path / "page.html")
    page = drawn(visit(tmp_path / "page.html", 320))
    assert page.locator("h2").first.inner_text() == HOSTILE and "forecasts nothing" in page.inner_text("main")
    any_day = page.locator("#followed tr.strong").first.locator("th, td").all_inner_texts()
    assert any_day[:2] == ["Any day", f"{analysis.profiles[-1].followed[0].share_higher:.0%}"]
    assert_reads_on_a_phone(page)
    assert serious_findings(page) == []


@pytest.mark.parametrize(("shape", "count"), [((1,), 1), ((500,), 1), ((3, 70), 1), ((2, 3, 4, 5), 3)])
def test_every_map_is_a_slice_through_the_best(study, shape, count):
    result = searched(study, np.random.default_rng(1).normal(size=shape))
    maps = heat_maps(result)
    assert len(maps) == count
    for each in maps:
        assert len(each.rows) <= 20 and each.is_thinned == (max(shape) > 20)
        assert sum(cell.is_best for _, cells in each.rows for cell in cells) == 1
        for value, cells in each.rows:
            for column, cell in zip(each.columns or [None], cells, strict=True):
                setting = result.best | {each.down: value, each.across: column}
                assert (
                    cell.lead_percent
                    == result.leads_percent[tuple(int(setting[axis.key]) for axis in result.axes)]
                )
