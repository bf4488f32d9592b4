"""What a search found, and what to do about it, in words."""

import numpy as np

from pyca import text
from pyca.backtest.results import MarketResult, Showing, TuneResult, Verdict
from pyca.backtest.spa import SIGNIFICANCE
from pyca.backtest.verdict import LEAST_PERIODS, LEAST_SLOTS_PER_PERIOD, SHORTEST_PERIOD
from pyca.backtest.wealth import more_or_less
from pyca.model import DAY

SHOWINGS = {
    Showing.HOLDS: "yes",
    Showing.MAY_BE_LUCK: "no: ahead, but it may be luck",
    Showing.NOT_AHEAD: "no: not ahead",
    Showing.TOO_LITTLE_HISTORY: "too little history",
}
MARKETS_MOVE_TOGETHER = (
    "Coins tend to rise and fall together, so markets over the same dates are not independent trials."
)


def advice(result: TuneResult) -> str:
    """One sentence to act on."""
    if result.beats_plain:
        changes = text.listed([f"{key} to {value}" for key, value in result.best.items()])
        held = [each.symbol for each in result.markets if each.showing is Showing.HOLDS]
        where = f"on {text.listed(held)}" if len(held) > 1 else "on these prices"
        return (
            f"Set {changes} if you accept that the past is no promise: "
            f"it beat plain DCA {where} by more than luck explains."
        )
    reasons = {
        Verdict.NO_EDGE: "no setting beat it by more than luck explains",
        Verdict.NOT_REPEATED: "the settings that won on earlier prices did not go on winning",
        Verdict.NOT_TIMING: "some settings ended ahead, but none was shown to time the market",
        Verdict.NOT_EVERYWHERE: f"the best setting did not hold on {_failed_markets(result)}",
        Verdict.TOO_LITTLE_HISTORY: "these prices are too few to show that anything does better",
    }
    return f"Keep plain DCA: {reasons[result.verdict]}."


def back_to_plain(result: TuneResult) -> str:
    """What "keep plain DCA" takes, for a config that times the market already."""
    tuned = [
        rule
        for rule in result.study.written
        if any(key.startswith(f"{rule.table_name}.") for key in result.best)
    ]
    steps = {}
    for rule in tuned:
        timing = {rule.discount_key: rule.discount, "when": rule.when, "max_move": rule.max_move}
        if keys := [f"`{key}`" for key, value in timing.items() if value]:
            steps[rule.table_name] = f"{text.listed(keys)} from {rule.table_name}"
    return (
        f"Your config is not plain now. To make it so, remove {text.listed(list(steps.values()))}."
        if steps
        else ""
    )


def _failed_markets(result: TuneResult) -> str:
    failed = [
        each.symbol
        for each in result.markets
        if not each.chosen_here and each.showing in (Showing.MAY_BE_LUCK, Showing.NOT_AHEAD)
    ]
    return text.listed(failed or ["every market"])


def summary(result: TuneResult) -> str:
    """The evidence for the verdict."""
    luck = (
        f"With {text.counted(result.edges_bps.size, 'setting')} tried, luck alone would do as well "
        f"{_how_often(result.p_value)} (p = {result.p_value:.3g})."
    )
    forward = (
        "Choosing on earlier prices, and using the choice on later ones, ended with "
        f"{more_or_less(result.lead_percent)} {'as' if abs(result.lead_percent) < 0.005 else 'than'} plain DCA."
    )
    return {
        Verdict.BEATS_PLAIN: f"The best setting beat plain DCA on these prices. {luck} {forward}",
        Verdict.NO_EDGE: f"No setting beat plain DCA by more than luck. {luck} {forward}",
        Verdict.NOT_REPEATED: (
            f"No setting beat plain DCA reliably. The best looks good in hindsight. {luck} "
            f"But it could not be picked in time. {forward}"
        ),
        Verdict.NOT_TIMING: (
            "No setting beat plain DCA by timing. Some ended ahead, but that may come from the market's overall "
            "rise or fall, from fees that unspent cash does not pay, or from fills that a backtest can only "
            f"assume. Leave those out, and little remains. {luck}"
        ),
        Verdict.NOT_EVERYWHERE: (
            f"The best setting beat plain DCA where it was chosen. {luck} But it did not hold on "
            f"{_failed_markets(result)}, so it may fit only one market's past."
        ),
        Verdict.TOO_LITTLE_HISTORY: (
            f"Too little history to tell. A verdict needs a rule that runs for at least "
            f"{LEAST_PERIODS * SHORTEST_PERIOD // DAY} days and {LEAST_PERIODS * LEAST_SLOTS_PER_PERIOD} slots, "
            "and years are better."
        ),
    }[result.verdict]


def _how_often(p_value: float) -> str:
    if p_value < 0.01:
        return "less than once in 100"
    return "every time" if p_value > 0.995 else f"{text.counted(round(p_value * 100), 'time')} in 100"


def reach(result: TuneResult) -> str:
    """How large a lead this history could have shown. Empty where nothing was tested."""
    if (lead := result.detectable_lead_percent) is None:
        return ""
    return (
        f"For a typical setting here, this much history could have shown a lead of about {lead:.2g}% or more, "
        f"which is {float(f'{lead * 10:.2g}'):,g} on each 1,000. A smaller one could be real and go unseen."
    )


def hindsight(result: TuneResult) -> str:
    return f"With hindsight, the best setting ended with {result.best_wealth.words()}."


def spread_of_leads(result: TuneResult) -> str:
    leads = result.leads_percent
    if leads.size == 1:
        return ""
    ahead, highest = int((leads.round(2) > 0).sum()), text.signed_percent(np.nanmax(leads))
    words = (
        f"{ahead:,} of the {leads.size:,} settings ended ahead, and the leads run from "
        f"{text.signed_percent(np.nanmin(leads))} to {highest}."
    )
    if text.signed_percent(leads[result.best_index]) == highest:
        return words
    if result.p_value <= SIGNIFICANCE:
        return f"{words} The best is the highest of those that passed the test for luck."
    return f"{words} The best is the one that gained most steadily: a higher lead is mostly a larger risk that paid."


def market_name(market: MarketResult) -> str:
    return f"{market.symbol} (chosen here)" if market.chosen_here else market.symbol
