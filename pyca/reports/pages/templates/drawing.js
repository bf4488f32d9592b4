// Bokeh's part: lines, dots, shading and axes, in the style sheet's colours.
const DOT_GAP = 8; // pixels
const LOG_ABOVE = 8; // highest price over lowest
const MOST_SHADED = 800; // columns; past that, shading would look like a bar code

const span = (first, last) => Array.from({ length: last - first + 1 }, (_, step) => first + step);

// A figure is never freed, and a dashboard stays open for weeks, so each is made once and then given new data.
class Figure {
  layers = new Map();

  constructor(y_axis_type) {
    this.plot = Bokeh.Plotting.figure({
      tools: [], toolbar_location: null, x_axis_type: "datetime", y_axis_type, x_range: [0, 1], y_range: [1, 2],
      background_fill_color: null, border_fill_color: null, outline_line_color: null,
      min_border_left: 0, min_border_right: 24, min_border_top: 6, min_border_bottom: 0,
    });
    [this.x, this.y] = [this.plot.below[0], this.plot.left[0]];
    this.dateTicker = this.x.ticker;
    this.plot.xgrid.grid_line_color = null;
    for (const axis of [this.x, this.y]) {
      axis.setv({
        axis_line_color: null, major_tick_line_color: null, minor_tick_line_color: null, major_tick_out: 0,
        minor_tick_out: 0, major_label_standoff: 7, major_label_text_font_size: "11px",
        major_label_text_font: getComputedStyle(document.body).fontFamily,
      });
    }
    // Set once each: Bokeh also holds on to every ticker and formatter that it is given.
    this.chosenDates = new Bokeh.FixedTicker();
    this.y.ticker = y_axis_type === "log" ? new Bokeh.FixedTicker() : new Bokeh.BasicTicker({ desired_num_ticks: 4 });
    this.plot.ygrid.ticker = this.y.ticker;
    this.inThousands = new Bokeh.NumeralTickFormatter({ format: "0.[00]a" });
    this.inFull = new Bokeh.BasicTickFormatter({ use_scientific: false });
  }
  layer(name, glyph, data, style) {
    if (!this.layers.has(name)) {
      const fields = Object.fromEntries(Object.keys(data).map((field) => [field, { field }]));
      this.layers.set(name, this.plot[glyph]({ ...fields, ...style, source: new Bokeh.ColumnDataSource({ data }) }));
    }
    this.layers.get(name).data_source.data = data;
    this.layers.get(name).glyph.setv(style);
  }
}

// One chart. The method that its box names gives the layers.
class Drawing {
  figures = {}; // by scale

  constructor(box) {
    this.box = box;
    this.colour = (name) => getComputedStyle(box).getPropertyValue(`--${name}`).trim();
  }
  // Returns the notes that go under it.
  async draw(series, first, last) {
    Object.assign(this, { series, first, last, columns: span(first, last), tint: this.colour(series.isBuy ? "buy" : "sell") });
    const notes = this[this.box.dataset.kind]();
    const { figure, box } = this;
    // It is busy until it is painted. Nothing waits for that, since a chart that is out of sight may never be.
    box.ariaBusy = true;
    if (!figure.view) {
      figure.view = await Bokeh.Plotting.show(figure.plot, box.querySelector(".canvas"));
      figure.view.repainted.connect(() => figure === this.figure && this.painted());
      this.painted();
    }
    return notes;
  }
  // The element that takes the pointer and the keys covers just the plotted area.
  painted() {
    for (const each of Object.values(this.figures)) each.view.el.style.visibility = each === this.figure ? "" : "hidden";
    this.box.ariaBusy = false;
    const { left, top, width, height } = this.figure.view.frame.bbox;
    this.box.querySelector(".frame").style.cssText = `left:${left}px;top:${top}px;width:${width}px;height:${height}px;display:block`;
  }
  known(values) {
    const columns = this.columns.filter((at) => values[at] != null);
    return { x: columns.map((at) => this.series.time(at)), y: columns.map((at) => values[at]) };
  }
  frame(heights, mayBeLog = false) {
    const { series, first, last, box } = this;
    const [low, high] = heights.length ? [Math.min(...heights), Math.max(...heights)] : [0, 1];
    const isLog = (this.isLog = mayBeLog && low > 0 && high > LOG_ABOVE * low);
    const margin = isLog ? (high / low) ** 0.08 : Math.max((high - low) * 0.08, Math.abs(high) * 0.002) || 1;
    this.heights = isLog ? [low / margin, high * margin] : [low && low - margin, high + margin];
    const scale = isLog ? "log" : "linear";
    const figure = (this.figure = this.figures[scale] ??= new Figure(scale));
    const { plot, x, y } = figure;
    plot.setv({ width: box.clientWidth, height: box.clientHeight });
    plot.x_range.setv({ start: series.time(first - 0.5), end: series.time(last + 0.5) });
    plot.y_range.setv({ start: this.heights[0], end: this.heights[1] });
    x.major_label_text_color = y.major_label_text_color = this.colour("muted");
    plot.ygrid.grid_line_color = this.colour("rule");

    const fitting = Math.max(Math.floor(box.clientWidth / 110), 3);
    const stride = Math.ceil(this.columns.length / fitting);
    figure.dateTicker.desired_num_ticks = fitting;
    figure.chosenDates.ticks = this.columns.filter((_, n) => n % stride === 0).map((at) => series.time(at));
    x.ticker = stride <= 2 ? figure.chosenDates : figure.dateTicker;
    const clock = series.step < DAY ? "%H:%M" : "%e %b";
    const months = this.columns.length > 366 ? "%b %Y" : "%b";
    const fine = ["microseconds", "milliseconds", "seconds", "minsec", "minutes", "hourmin", "hours"];
    x.formatter.setv({ ...Object.fromEntries(fine.map((unit) => [unit, clock])), days: "%e %b", months, years: "%Y" });
    if (isLog) y.ticker.ticks = logTicks(low, high);
    y.formatter = high - low >= Math.max(2000, low / 100) ? figure.inThousands : figure.inFull;
  }
  line(name, { x, y }, line_color, options = {}) {
    this.figure.layer(name, "line", { x, y }, { line_color, line_width: 1.6, line_join: "round", ...options });
    const alone = x.length === 1 ? { x, y } : { x: [], y: [] };
    this.figure.layer(`${name} alone`, "scatter", alone, { fill_color: line_color, line_color: null, size: 5 });
  }
  area({ x, y }, fill_color) {
    this.figure.layer("area", "varea", { x, y2: y }, { y1: 0, fill_color, fill_alpha: 0.12 });
  }
  // Where the regime held, between two fractions of the height.
  shade(name, colour, from, to, fill_alpha) {
    const isOn = this.series.regimes[name] ?? [];
    const edge = (side) => this.columns.filter((at) => isOn[at] && !(isOn[at + side] && at + side >= this.first && at + side <= this.last));
    const [low, high] = this.heights;
    const height = (part) => (this.isLog ? low * (high / low) ** part : low + (high - low) * part);
    const [left, right] = [-1, 1].map((side) => edge(side).map((at) => this.series.time(at + side / 2)));
    this.figure.layer(name, "quad", { left, right }, { bottom: height(from), top: height(to), fill_color: this.colour(colour), fill_alpha, line_color: null });
  }
  price() {
    const { series } = this;
    const [prices, averages] = [this.known(series.price), this.known(series.average)];
    const traded = this.columns.filter((at) => series.fills[at]);
    const apart = (this.columns.length * DOT_GAP) / this.box.clientWidth;
    let previous = -Infinity;
    const dots = traded.filter((at) => at - previous >= apart && (previous = at) >= 0);
    const heights = dots.map((at) => series.fillPrice[at]);
    this.frame([...prices.y, ...averages.y, ...heights], true);
    const [from, to, alpha] = this.columns.length > MOST_SHADED ? [0.025, 0.05, 0.6] : [0, 1, +this.colour("shade")];
    this.shade("falling", "down", from, to, alpha);
    this.shade("rising", "up", from, to, alpha);
    this.shade("wild", "cost", 0, 0.02, 0.7);
    this.line("price", prices, this.colour("price"), { line_width: 1.3 });
    this.line("average", averages, this.colour("cost"), { line_dash: [4, 4] });
    const usual = dots.map((at) => series.cash[at]).sort((a, b) => a - b)[dots.length >> 1];
    const size = dots.map((at) => 5.5 * clamp(Math.sqrt(series.cash[at] / usual) || 1, 0.6, 1.7));
    this.figure.layer("fills", "scatter", { x: dots.map((at) => series.time(at)), y: heights, size }, { fill_color: this.tint, line_color: null });
    return [
      this.isLog && "The scale is logarithmic.",
      dots.length < traded.length && "A narrower range shows more dots.",
      Math.max(...size) > 1.2 * Math.min(...size) && "Larger dots traded more.",
    ];
  }
  value() {
    const [cash, value] = [this.known(this.series.totalCash), this.known(this.series.value)];
    this.frame([0, ...cash.y, ...value.y]);
    this.area(cash, this.colour("cost"));
    this.line("cash", cash, this.colour("cost"));
    this.line("value", value, this.tint);
    return [];
  }
  lead() {
    const lead = this.known(this.series.lead);
    const reach = this.series.totalCash[this.last] / 1000; // so that rounding does not look like a lead
    this.frame([-reach, reach, ...lead.y]);
    this.area(lead, this.colour("lead"));
    this.line("lead", lead, this.colour("lead"));
    return [];
  }
}

function logTicks(low, high) {
  const multiples = high < 100 * low ? [1, 2, 5] : high < 3000 * low ? [1, 3] : [1];
  const powers = span(Math.floor(Math.log10(low)), Math.ceil(Math.log10(high)));
  return powers.flatMap((power) => multiples.map((each) => +`${each}e${power}`));
}
