from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

from pyca.backtest.comparison import backtest
from pyca.backtest.results import AxisValues, Fold, TuneResult, Verdict
from pyca.backtest.study import prepare_study
from pyca.backtest.wealth import Wealth
from pyca.history.generated import generate
from pyca.model import DAY
from pyca.reports.pages.heat_maps import heat_maps
from pyca.reports.pages.study_pages import write_backtest_page, write_tune_page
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


def test_the_backtests_page_ends_on_its_result(study, tmp_path, visit, serious_findings):
    result = backtest(study)
    write_backtest_page(result, tmp_path / "page.html")
    page = drawn(visit(tmp_path / "page.html", 320))
    assert page.locator("h2").all_inner_texts() == [HOSTILE, "never", "later"]
    assert "It never traded" in page.inner_text("main") and study.warnings[0] in page.inner_text("main")
    for card, each in zip(page.locator("section").all()[:2], result.rules, strict=False):
        assert card.locator(".big").inner_text() == f"{each.edge_bps:+,.1f} bps"
        lead = readings(card)["lead"].removesuffix(" USD")
        assert float(lead) == pytest.approx(float(each.outcome.gain - each.twin.gain), abs=0.006)
    assert serious_findings(page) == []


def test_the_tunes_page_has_a_heat_map_and_the_verdict(study, tmp_path, visit, serious_findings):
    result = searched(study, np.array([[-30.0, 1], [0, np.nan], [5, 12]]))
    write_tune_page(result, tmp_path / "page.html")
    page = visit(tmp_path / "page.html", 320, "dark")
    cells = page.locator(".heat td")
    assert cells.all_inner_texts() == ["-30.0", "+1.0", "0.0", "-", "+5.0", "+12.0"]
    assert len(set(cells.evaluate_all("all => all.map(cell => getComputedStyle(cell).backgroundColor)"))) >= 5
    assert page.inner_text(".heat .best") == "+12.0"
    assert page.locator(".tiles .big").all_inner_texts()[:3] == ["No edge", "-4.5 bps", "0.420"]
    assert page.locator("img").count() == 0 and serious_findings(page) == []

    write_tune_page(replace(result, folds=[], verdict=Verdict.TOO_LITTLE_HISTORY), tmp_path / "page.html")
    assert "-4.5" not in (tmp_path / "page.html").read_text()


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
                    cell.edge_bps == result.edges_bps[tuple(int(setting[axis.key]) for axis in result.axes)]
                )
