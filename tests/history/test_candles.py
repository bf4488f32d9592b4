from dataclasses import replace

import numpy as np
import pytest

from pyca.history import Candles
from pyca.history.generated import generate
from pyca.model import DAY, HOUR

MARKET = generate(1, 10)
START = int(MARKET.time[0])


def test_rows_in_any_order_make_the_same_candles():
    assert Candles.from_rows(MARKET.rows()[::-1] * 2, HOUR) == MARKET
    assert MARKET[1:] != MARKET[:-1]


def test_times_out_of_order_and_uneven_columns_are_refused():
    with pytest.raises(ValueError, match="ascending"):
        replace(MARKET, time=MARKET.time[::-1])
    with pytest.raises(ValueError, match="close has shape"):
        replace(MARKET, close=MARKET.close[1:])


def test_a_candle_is_known_only_once_it_has_closed():
    assert [len(MARKET.closed_by(START + elapsed)) for elapsed in (0, HOUR - 0.5, HOUR, 99 * DAY)] == [
        0,
        0,
        1,
        240,
    ]


def test_between_takes_its_start_and_not_its_end():
    assert MARKET.between(START + HOUR, START + 3 * HOUR) == MARKET[1:3]
    assert MARKET.between(None, None) == MARKET


def test_resampling_agrees_with_pandas_across_gaps():
    holed = MARKET[(np.arange(240) % 7 != 0) & (np.arange(240) // 24 != 4)]
    rules = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    expected = holed.to_frame().resample("1D").agg(rules).dropna()
    found = holed.resampled(DAY).to_frame()
    assert list(found.index) == list(expected.index)
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("offset", [0, 1800])
def test_resampling_never_sees_the_future(offset):
    market = replace(MARKET, time=MARKET.time + offset)
    whole = market.resampled(DAY)
    for count in range(1, 80):
        assert market[:count].resampled(DAY) == whole.closed_by(market.time[count - 1] + HOUR)


def test_resampling_to_a_shorter_interval_is_refused():
    with pytest.raises(ValueError, match="candles of 1h do not add up to 1m"):
        MARKET.resampled(60)


def test_a_seed_gives_one_market_whatever_the_length():
    assert generate(1, 400)[:240] == MARKET
    assert generate(2, 10) != MARKET


@pytest.mark.parametrize("seed", range(5))
def test_a_generated_year_is_sound_and_has_every_kind_of_spell(seed):
    year = generate(seed, 360, start=1_600_000_000, first_price=0.05)
    assert (len(year), year.time[0], year.open[0]) == (360 * 24, 1_599_998_400, 0.05)
    assert np.all((year.low > 0) & (year.low <= np.minimum(year.open, year.close)) & (year.volume > 0))
    assert np.all(year.high >= np.maximum(year.open, year.close))
    spells = np.log(year.close / year.open).reshape(-1, 15 * 24)
    moves, volatilities = spells.sum(axis=1), spells.std(axis=1)
    assert moves.max() > 0.1 and moves.min() < -0.1 and np.abs(moves).min() < 0.03
    assert volatilities.max() > 2 * volatilities.min()
