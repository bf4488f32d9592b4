"""What the guide's recipes did on real prices, against plain DCA.

    python -m benchmarks.recipes FOLDER

FOLDER holds the price files of `benchmarks.evidence`, and the Fear & Greed Index as `fear-greed.csv`. The
configs are read from the guide, so its figures are those of the lines that it shows.
"""

import re
import sys
import tomllib
from decimal import Decimal
from pathlib import Path

from benchmarks.evidence import YEAR, grid_of, read_series
from benchmarks.timing import print_table
from pyca import text
from pyca.backtest.study import prepare_study
from pyca.backtest.tuning import tune
from pyca.backtest.windows import final_wealth, run_windows
from pyca.config.loading import parse_config
from pyca.history import Candles
from pyca.model import DAY
from pyca.signals.running import Markets

GUIDE = Path(__file__).parents[1] / "docs/guide/recipes.md"
AVERAGE_DAYS = 200
FIRST_FEAR = 1_517_529_600  # 2018-02-02, when the index's first row counts


def cells(recipe: str, symbol: str, candles: Candles, index: Path) -> list[str]:
    document = tomllib.loads(recipe, parse_float=Decimal) | {"limits": {"USDT": {"per_day": 500}}}
    document["buy"][0]["symbol"] = symbol
    if mood := document.get("analytics", {}).get("mood"):
        mood["file"], start = str(index), FIRST_FEAR
    else:
        start = (int(candles.time[0]) // DAY + 1 + AVERAGE_DAYS) * DAY
    study = prepare_study(parse_config(document), Markets({symbol: candles}), start, device="cpu")
    wealth, windows = final_wealth(study), run_windows(study, YEAR, 30 * DAY)
    leads = (windows.median_percent, windows.worst.wealth.lead_percent, windows.best.wealth.lead_percent)
    return [
        " to ".join(text.iso(each)[:7] for each in (study.start, study.end)),
        f"${wealth.final:,.0f}",
        f"${wealth.twin:,.0f}",
        text.signed_percent(wealth.lead_percent),
        f"{windows.won} of {len(windows.each)}",
        *map(text.signed_percent, leads),
        tune(study, grid_of(document, "amount=25"), confirm=False).verdict,
    ]


def main(folder: Path) -> None:
    series, index = read_series(folder), (folder / "fear-greed.csv").absolute()
    header = [
        "Prices",
        "Dates",
        "Ended with",
        "Plain DCA",
        "Lead",
        "Years won",
        "Median",
        "Worst",
        "Best",
        "Verdict",
    ]
    for recipe in re.findall(r"```toml\n(.*?)```", GUIDE.read_text(), re.DOTALL):
        print_table(header, ([label, *cells(recipe, *each, index)] for label, each in series.items()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
