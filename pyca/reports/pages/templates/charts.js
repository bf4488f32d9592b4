// The range and the day that a rule's charts share, picked by mouse, touch or keyboard.
const DRAG = 12; // pixels; anything shorter is a click or a tap

function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

let library;
function loadBokeh() {
  library ??= unpack(document.getElementById("bokeh").textContent).then((text) => {
    document.head.append(Object.assign(document.createElement("script"), { text }));
    Bokeh.logger.set_level("warn");
  });
  return library;
}

// Nothing is unpacked or drawn until the element can be seen. The choices are times, so new data keeps them.
class RuleCharts extends HTMLElement {
  static observedAttributes = ["data-series"];
  range = {}; // `from` and `to`, or the last `days`; an end that is missing follows the data
  day = null;
  work = Promise.resolve();

  connectedCallback() {
    this.plots = [...this.querySelectorAll(".plot")];
    [this.from, this.to] = this.querySelectorAll("input");
    for (const plot of this.plots) this.listen(plot.querySelector(".frame"));
    for (const input of [this.from, this.to]) {
      input.onchange = () => input.value && input.validity.valid && this.narrow(this.from.valueAsNumber, this.to.valueAsNumber);
      input.onfocus = () => (this.typingIn = input);
      input.onblur = () => {
        this.typingIn = null;
        this.update();
      };
    }
    this.onclick = ({ target: { dataset } }) => {
      if (dataset.move) this.move(+dataset.move);
      if (dataset.days) this.choose({ days: +dataset.days });
    };
    new ResizeObserver(() => this.update()).observe(this);
  }
  attributeChangedCallback() {
    this.update();
  }

  get bounds() {
    const { series, range } = this;
    const first = range.days ? Math.max(series.last + 1 - (range.days * DAY) / series.step, 0) : series.column(range.from ?? -Infinity);
    return [first, series.column(range.to ?? Infinity)];
  }
  get at() {
    return clamp(this.day === null ? this.series.newest : this.series.column(this.day), ...this.bounds);
  }
  choose(range) {
    this.range = range;
    this.update();
  }
  narrow(one, other) {
    const [from, to] = [Math.min(one, other), Math.max(one, other)];
    if (to >= from) this.choose({ from, to: to < this.series.time(this.series.last) ? to : null });
  }
  select(column) {
    const at = clamp(column, ...this.bounds);
    this.day = at === this.series.newest ? null : this.series.time(at);
    this.showDay();
  }
  move(columns) {
    if (this.series) this.select(this.at + columns);
  }

  listen(frame) {
    const columnAt = ({ clientX }) => {
      const [box, [first, last]] = [frame.getBoundingClientRect(), this.bounds];
      return clamp(first + Math.floor(((clientX - box.left) / box.width) * (last - first + 1)), first, last);
    };
    let pressed = null;
    const isDrag = (event) => pressed && Math.abs(event.clientX - pressed.clientX) >= DRAG;
    const release = () => {
      pressed = null;
      this.mark("drag", 0, -1);
    };
    frame.onpointerdown = (event) => {
      if (event.button || !event.isPrimary) return;
      pressed = event;
      frame.setPointerCapture(event.pointerId);
      this.select(columnAt(event));
    };
    frame.onpointermove = (event) => {
      this.select(columnAt(event));
      if (isDrag(event)) this.mark("drag", ...[columnAt(pressed), columnAt(event)].sort((a, b) => a - b));
    };
    frame.onpointerup = (event) => {
      if (isDrag(event)) this.narrow(this.series.time(columnAt(pressed)), this.series.time(columnAt(event)));
      release();
    };
    frame.onpointercancel = release;
    frame.ondblclick = () => this.choose({});
    frame.onkeydown = (event) => {
      const moves = { ArrowLeft: -1, ArrowRight: 1, ArrowDown: -7, ArrowUp: 7, PageDown: -30, PageUp: 30, Home: -Infinity, End: Infinity };
      if (event.altKey || event.ctrlKey || event.metaKey) return;
      if (event.key === "Escape") this.choose({});
      if (!(event.key in moves)) return;
      event.preventDefault();
      this.move(moves[event.key]);
    };
  }

  // Places the style sheet's cursor, or its drag, over these columns of every chart.
  mark(name, from, to) {
    const [first, last] = this.bounds;
    const percent = (columns) => `${(100 * columns) / (last - first + 1)}%`;
    this.style.setProperty(`--${name}-left`, percent(from - first));
    this.style.setProperty(`--${name}-width`, percent(to - from + 1));
  }
  showDay() {
    const [{ at }, [first, last]] = [this, this.bounds];
    const readings = this.series.readings(at);
    for (const field of this.querySelectorAll("[data-reading]")) field.textContent = readings[field.dataset.reading];
    for (const plot of this.plots) {
      const said = [...plot.closest("figure").querySelectorAll(".readings > div")].map((each) => each.textContent.trim());
      const ariaValueText = [readings.date, ...said].join("; ").replace(/\s+/g, " ");
      Object.assign(plot.querySelector(".frame"), { ariaValueMin: first, ariaValueMax: last, ariaValueNow: at, ariaValueText });
    }
    this.mark("cursor", at, at);
  }
  showRange() {
    const { series, range, bounds } = this;
    const written = (column) => new Date(series.time(column)).toISOString().slice(0, series.step < DAY ? 16 : 10);
    for (const [end, input] of [this.from, this.to].entries()) {
      // Writing to a field would undo what is being typed in it.
      if (input === this.typingIn) continue;
      Object.assign(input, { min: written(0), max: written(series.last), value: written(bounds[end]) });
    }
    const isWhole = bounds[0] === 0 && bounds[1] === series.last;
    for (const button of this.querySelectorAll("[data-days]")) {
      const days = +button.dataset.days;
      button.hidden = days * DAY > series.last * series.step;
      button.ariaPressed = days ? days === range.days : isWhole;
    }
  }

  update() {
    this.ariaBusy = true;
    const mine = (this.work = this.work
      .then(() => this.draw())
      .catch(reportError)
      .then(() => (this.ariaBusy = mine !== this.work)));
  }
  async draw() {
    if (!this.plots || this.closest("details:not([open])") || !this.clientWidth) return;
    const packed = this.dataset.series;
    if (packed !== this.packed) [this.series, this.packed] = [new Series(JSON.parse(await unpack(packed))), packed];
    this.showRange();
    this.showDay();
    const { series, bounds } = this;
    const wanted = JSON.stringify([packed, bounds, this.clientWidth, getComputedStyle(this).color]);
    if (wanted === this.drawn) return;
    await loadBokeh();
    this.drawings ??= this.plots.map((plot) => new Drawing(plot));
    const notes = await Promise.all(this.drawings.map((drawing) => drawing.draw(series, ...bounds)));
    this.querySelector(".scale").textContent = notes.flat().filter(Boolean).join(" ");
    this.drawn = wanted;
  }
}

customElements.define("rule-charts", RuleCharts);
const updateCharts = () => document.querySelectorAll("rule-charts").forEach((charts) => charts.update());
document.addEventListener("toggle", updateCharts, true);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", updateCharts);
