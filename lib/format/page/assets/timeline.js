// The view's chart of cost over time, on which ranges are dragged out.

/**
 * @typedef {object} TimelineData As /timeline answers.
 * @property {number} from
 * @property {number} to
 * @property {string} unit
 * @property {boolean} level Its values are readings, and not sums over time.
 * @property {string[]} types The first is the one that it is of.
 * @property {Span[]} points
 * @property {{name: string, values: (number | null)[]}[]} series A value for each point. A level
 *   has null where it was not read.
 * @property {{name: string, value: number}[]} services
 * @property {{name: string, pid: number, value: number}[]} processes
 */

const SERIES_COLOURS = ['#f08a45', '#5b9cf0', '#5cb87a', '#b583dc', '#e0bb3f', '#e56f8c', '#999'];
const CHART = {left: 64, right: 4, top: 8, bottom: 20};
const SHORTEST_DRAG = 4;
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600,
  43200, 86400, 172800, 604800];

/**
 * A level is drawn as it is, and so is what processes held when they ended.
 * @param {TimelineData} data
 */
function isRate(data) {
  return !data.level && data.types[0] !== 'last_heap';
}

/**
 * Time for each second is a number of CPUs or threads, and any other sum is a rate.
 * @param {TimelineData} data
 * @param {number} value
 * @param {Span} span
 */
function heightOf(data, value, [begin, end]) {
  if (!isRate(data)) return value;
  return value / (end - begin) * (data.unit === 'nanoseconds' ? 1e-6 : 1e3);
}

/**
 * @param {TimelineData} data
 * @param {number} height
 */
function formatHeight(data, height) {
  if (data.unit === 'bytes') {
    return formatAmount(height, 'bytes') + (isRate(data) && height > 0 ? '/s' : '');
  }

  const rounded = Number(height.toPrecision(3));
  return rounded >= 1e3 && rounded < 1e6 ? `${rounded / 1e3} k` : formatAmount(rounded, 'count');
}

/**
 * A round number for the top of the chart. For bytes, it is round in KiB, MiB or GiB.
 * @param {TimelineData} data
 * @param {number} highest
 */
function ceilingOf({unit}, highest) {
  const multiple = unit === 'bytes' ? 1024 ** Math.max(Math.floor(Math.log2(highest) / 10), 0) : 1;
  const step = multiple * 10 ** Math.floor(Math.log10(highest / multiple));
  const ceiling = step * ([1.2, 1.6, 2, 3, 4, 5, 6, 8].find((m) => m * step >= highest) || 10);
  return unit === 'bytes' ? Math.min(ceiling, 1024 * multiple) : ceiling;
}

/**
 * @param {TimelineData} data
 * @param {number} point
 */
function lacksReading({series}, point) {
  return series.some(({values}) => values[point] === null);
}

class Timeline {
  /** @param {(span: Span | null) => void} onChoose Gets a dragged range, or null for a click. */
  constructor(onChoose) {
    this.canvas = typed('timeline', HTMLCanvasElement);
    /** @type {TimelineData | null} */
    this.data = null;
    /** @type {{span: Span, name: string, colour: string}[]} */
    this.marks = [];
    /** @type {[number, number] | null} Where a drag began and where it is, in pixels. */
    this.drag = null;

    this.canvas.onpointerdown = (event) => {
      if (event.button !== 0 || !this.data) return;
      this.drag = [event.offsetX, event.offsetX];
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => this.point(event);
    this.canvas.onpointerup = () => {
      const {drag} = this;
      const span = this.draggedSpan();
      this.drag = null;
      if (drag) onChoose(Math.abs(drag[1] - drag[0]) >= SHORTEST_DRAG ? span : null);
    };
    this.canvas.onpointercancel = this.canvas.onpointerleave = () => {
      this.drag = null;
      element('tooltip').hidden = true;
    };
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  /** @param {number} time */
  xOf(time) {
    const {from, to} = this.data || {from: 0, to: 1};
    const share = Math.min(Math.max((time - from) / (to - from), 0), 1);
    return CHART.left + share * (this.canvas.clientWidth - CHART.left - CHART.right);
  }

  /** @param {number} x */
  timeAt(x) {
    const {from, to} = this.data || {from: 0, to: 1};
    const share = (x - CHART.left) / (this.canvas.clientWidth - CHART.left - CHART.right);
    return from + Math.min(Math.max(share, 0), 1) * (to - from);
  }

  /**
   * A drag takes whole points, as the answer will, so that two ranges side by side share nothing.
   * @returns {Span | null}
   */
  draggedSpan() {
    if (!this.drag || !this.data) return null;

    const {points} = this.data;
    const [begin, end] = this.drag.map((x) => this.timeAt(x)).sort((a, b) => a - b);
    const touched = points.filter(([from, to]) => to > begin && from < end);
    const halved = touched.filter(([from, to]) => from + to >= 2 * begin && from + to <= 2 * end);
    const taken = halved.length > 0 ? halved : touched;
    return taken.length > 0 ? [taken[0][0], taken[taken.length - 1][1]] : [begin, end];
  }

  /** @param {PointerEvent} event */
  point(event) {
    const {data, drag} = this;
    const time = this.timeAt(event.offsetX);
    const index = data ? data.points.findIndex(([begin, end]) => time >= begin && time < end) : -1;

    element('tooltip').hidden = true;
    if (drag) {
      drag[1] = event.offsetX;
      this.draw();
    } else if (data && index >= 0) {
      const parts = data.series.flatMap(({name, values}, series) => !values[index] ? [] : [
        make('dt', '', swatch(SERIES_COLOURS[series]), name),
        make('dd', '', formatHeight(data, heightOf(data, values[index] || 0, data.points[index]))),
      ]);
      fill('tooltip-name', [formatSpan(data.points[index])]);
      const absence = lacksReading(data, index) ? 'No reading' : '';
      fill('tooltip-detail', [parts.length > 0 ? make('dl', '', ...parts) : absence]);
      placeTooltip(event.clientX, event.clientY);
    }
  }

  draw() {
    const {data} = this;
    const context = prepareCanvas(this.canvas);
    const floor = this.canvas.clientHeight - CHART.bottom;
    if (!data) return;

    const heights = data.points.map((span, point) =>
      heightOf(data, data.series.reduce((sum, {values}) => sum + (values[point] || 0), 0), span));
    const highest = heights.reduce((a, b) => Math.max(a, b), 0) || 1;
    const ceiling = ceilingOf(data, highest);
    const scale = (floor - CHART.top) / ceiling;

    context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
    this.drawAxes(context, data, ceiling, floor);
    data.points.forEach((span, point) => {
      const [left, right] = span.map((time) => Math.round(this.xOf(time)));
      let top = floor;

      // Left blank, it would look like a reading of zero.
      if (lacksReading(data, point)) {
        context.fillStyle = themeValue('--line');
        context.fillRect(left, CHART.top, right - left, floor - CHART.top);
      }
      data.series.forEach(({values}, series) => {
        const height = heightOf(data, values[point] || 0, span) * scale;
        context.fillStyle = SERIES_COLOURS[series];
        context.fillRect(left, top -= height, right - left - (right - left > 3 ? 1 : 0), height);
      });
    });

    const dragged = this.draggedSpan();
    const marks =
      dragged ? [...this.marks, {span: dragged, name: '', colour: '--text'}] : this.marks;
    if (marks.length > 0) this.dimOutside(context, marks.map(({span}) => span), floor);
    for (const mark of marks) this.drawMark(context, mark, floor);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {TimelineData} data
   * @param {number} ceiling
   * @param {number} floor
   */
  drawAxes(context, data, ceiling, floor) {
    const {from, to} = data;
    const [line, muted] = [themeValue('--line'), themeValue('--muted')];
    const width = this.xOf(to) - CHART.left;

    context.textAlign = 'right';
    for (const share of [0, 0.5, 1]) {
      const y = Math.round(floor - share * (floor - CHART.top));
      context.fillStyle = line;
      context.fillRect(CHART.left, y, width, 1);
      context.fillStyle = muted;
      context.fillText(formatHeight(data, ceiling * share), CHART.left - 8, y);
    }

    const tick = 1e3 * (TICK_SECONDS.find((s) => s * 1e3 * width / (to - from) >= 90) || 2592000);
    const zone = new Date(from).getTimezoneOffset() * 6e4;
    context.textAlign = 'center';
    for (let time = Math.ceil((from - zone) / tick) * tick + zone; time < to; time += tick) {
      const text = formatMoment(time);
      const label =
        text.endsWith('00:00:00') ? text.slice(5, 10) : text.slice(11, tick < 6e4 ? 19 : 16);
      const x = this.xOf(time);

      context.fillRect(Math.round(x), floor, 1, 4);
      if (x < CHART.left + width - 24) context.fillText(label, x, floor + 12);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Span[]} spans
   * @param {number} floor
   */
  dimOutside(context, spans, floor) {
    let x = CHART.left;

    context.fillStyle = themeValue('--panel');
    context.globalAlpha = 0.6;
    for (const [begin, end] of [...spans.sort((a, b) => a[0] - b[0]), [Infinity, Infinity]]) {
      context.fillRect(x, 0, Math.max(this.xOf(begin) - x, 0), floor);
      x = Math.max(x, this.xOf(end));
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {{span: Span, name: string, colour: string}} mark
   * @param {number} floor
   */
  drawMark(context, {span, name, colour}, floor) {
    const [left, right] = span.map((time) => Math.round(this.xOf(time)));

    context.fillStyle = themeValue(colour);
    context.globalAlpha = 0.06;
    context.fillRect(left, 0, right - left, floor);
    context.globalAlpha = 1;
    for (const x of [left, right - 1]) context.fillRect(x, 0, 1.5, floor);
    if (!name) return;

    context.fillRect(left, 0, context.measureText(name).width + 10, 15);
    context.fillStyle = themeValue('--panel');
    context.textAlign = 'left';
    context.fillText(name, left + 5, 8);
  }
}
