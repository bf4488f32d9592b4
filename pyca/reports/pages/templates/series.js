// The series that charts.py makes, and their words for one day.
const DAY = 86400;
const TRENDS = { falling: "Falling", sideways: "Sideways", rising: "Rising" };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const digits = (value, options) => value.toLocaleString("en-US", options);

// As pyca/text.py writes them.
function amount(value, places, signDisplay = "auto") {
  return digits(value, { minimumFractionDigits: places === 2 ? 2 : 0, maximumFractionDigits: places, signDisplay });
}
function price(value) {
  return value >= 10 ? amount(value, 2) : digits(value, { maximumSignificantDigits: 5 });
}

// Times are the owner's wall clock, written as if it were UTC, so the browser's zone has no say.
class Series {
  constructor(fields) {
    Object.assign(this, fields);
    this.last = this.price.length - 1;
    this.newest = this.price.findLastIndex((value, at) => value != null || this.fills[at]); // that has something to read
  }
  time(column) {
    return (this.first + column * this.step) * 1000;
  }
  column(time) {
    return clamp(Math.floor((time / 1000 - this.first) / this.step), 0, this.last);
  }
  date(column) {
    const [weekday, day, month, year, clock] = new Date(this.time(column)).toUTCString().split(/,? /);
    return this.step < DAY ? `${+day} ${month}, ${clock.slice(0, 5)}` : `${weekday} ${+day} ${month} ${year}`;
  }
  readings(at) {
    const cash = (value, sign) => (value == null ? "no price" : `${amount(value, this.places, sign)}\u00a0${this.quote}`);
    const priced = (value, absent) => (value == null ? absent : `${price(value)} ${this.quote}`);
    const fills = this.fills[at];
    const trend = Object.keys(TRENDS).find((name) => this.regimes[name]?.[at]);
    const regime = [TRENDS[trend], this.regimes.wild?.[at] && "wild"].filter(Boolean).join(", ");
    return {
      date: this.date(at),
      price: priced(this.price[at], "none stored"),
      average: priced(this.average[at], "none yet"),
      fill: fills ? `${amount(this.coins[at], this.basePlaces)} ${this.base}` : "nothing",
      terms: fills ? `for ${cash(this.cash[at])}, at ${price(this.fillPrice[at])}${fills > 1 ? ` (${fills} fills)` : ""}` : "",
      regime: regime ? regime[0].toUpperCase() + regime.slice(1) : "not known",
      totalCash: cash(this.totalCash[at]),
      value: cash(this.price[at] && this.value[at]), // between known prices it is only drawn
      lead: this.lead?.[at] == null ? "not known" : cash(this.lead[at], "exceptZero"),
    };
  }
}
