// Starts the browser view, which fetches a timeline and then a profile whenever the address asks
// for others. While its range ends now, the timeline keeps up; the graph waits to be refreshed.

const REFRESH_MILLISECONDS = 10000;
const EMPTY_REFRESH_MILLISECONDS = 2000;
const SHORTEST_CHART = 120000;
const SAVING_MILLISECONDS = 60000;

/** @type {Record<string, string>} */
const MEASURES = {
  cpu: 'CPUs busy',
  offcpu: 'Threads waiting',
  wakeup: 'Threads waiting',
  wall: 'Threads',
  gpu: 'GPUs busy',
  gpu_idle: 'GPUs idle',
  alloc: 'Memory allocated per second',
  heap: 'Live heap',
  last_heap: 'Heaps of processes that ended',
  rss: 'Resident memory',
};

/**
 * @param {string} type The one that was asked for.
 * @param {TimelineData} data
 */
function describeMeasure(type, {types, unit}) {
  const usual = unit === 'nanoseconds' ? 'Seconds per second' : `${type} per second`;

  if (type === 'heap' && types[0] === 'rss') return 'Resident memory (no live heap was recorded)';
  return MEASURES[type] || usual;
}

/** @param {PageData} data It has no samples. */
function explainAbsence({current: {range: [begin, end], streams}, notice}) {
  if (end <= begin) {
    return 'Nothing has been recorded in this range. Choose a longer one, or wait a moment. ' +
      asSentence(notice);
  }

  const advice = streams.some(({type}) => needsHeapShim(type)) ? `${HEAP_ADVICE} ` : '';
  return `No samples match this type, target and range. ${advice}${asSentence(notice)}`;
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
async function fetchReply(path, signal) {
  // fetch refuses a URL with a password, and a relative one would inherit the page's.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(`${url}`, {signal}).catch(() => {
    throw new Error('smolderd is not responding. Is it still running?');
  });
  if (!response.ok) throw new Error((await response.text()) || `HTTP status ${response.status}`);
  return response;
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 */
async function fetchJson(path, signal) {
  return (await fetchReply(path, signal)).json();
}

/**
 * Where there is no heap to draw, resident memory takes its place.
 * @param {string} query
 * @param {AbortSignal} signal
 * @returns {Promise<TimelineData>}
 */
async function fetchTimeline(query, signal) {
  /** @type {TimelineData} */
  const data = await fetchJson(`timeline?${query}`, signal);
  const parameters = new URLSearchParams(query);
  if (parameters.get('type') !== 'heap' || data.series.length > 0) return data;

  parameters.set('type', 'rss');
  /** @type {TimelineData} */
  const resident = await fetchJson(`timeline?${parameters}`, signal);
  return resident.series.length > 0 ? resident : data;
}

/** @param {unknown} error */
function messageOf(error) {
  return error instanceof Error ? error.message : `${error}`;
}

/**
 * Whether a reply covers the same ranges as a page's data.
 * @param {Response} reply
 * @param {PageData} data
 */
function coversTheSame({headers}, {current, base}) {
  return [current, base].every((side, index) => {
    const stated = headers.get(index ? 'X-Smolder-Base-Range' : 'X-Smolder-Range') || '';
    return !side || !side.coveredTime ||
      stated.split('/').every((time, end) => Math.abs(Date.parse(time) - side.range[end]) <= 2);
  });
}

/** @param {Response} reply */
async function saveReply(reply) {
  const link = make('a', '');

  link.download = (reply.headers.get('Content-Disposition') || '').split('"')[1];
  link.href = URL.createObjectURL(await reply.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), SAVING_MILLISECONDS);
}

/**
 * @param {'loading' | 'refreshing' | 'ready' | 'empty' | 'error'} state
 * @param {string} text
 */
function showState(state, text = '') {
  document.body.dataset.state = state;
  fill('status-text', [text]);
  if (state === 'ready') return;
  for (const link of ['download', 'open']) element(link).removeAttribute('href');
}

class View {
  constructor() {
    this.address = new Address();
    this.viewer = new Viewer(this.address);
    this.timeline = new Timeline((span) => chooseSpan(this.address, span));
    this.loading = new AbortController();
    this.timer = 0;
    // What has been asked for, so that zooming the graph fetches nothing.
    this.asked = '';
    // The parameters that give what the graph shows.
    this.shown = new URLSearchParams();
    /** @type {TimelineData | null} The timeline of the graph's range. */
    this.amounts = null;

    connectQuery(this.address);
    element('refresh').onclick = element('retry').onclick = () => this.load(true);
    element('download').onclick = (event) => {
      event.preventDefault();
      this.download().catch((error) => showState('error', messageOf(error)));
    };
    this.address.listeners.push(() => this.follow());
    this.address.announce();
  }

  follow() {
    const {address, timeline} = this;
    const [range, base] = [spanIn(address, 'range'), spanIn(address, 'base')];
    const asked = `${timelineQuery(address)} ${range} ${base}`;

    timeline.marks = [];
    if (base) timeline.marks.push({span: base, name: 'base', colour: '--shrank'});
    if (range) timeline.marks.push({span: range, name: base ? 'new' : '', colour: '--text'});
    timeline.draw();
    if (document.body.dataset.state === 'ready') this.showLinks();
    if (asked === this.asked) return;

    this.asked = asked;
    this.amounts = null;
    showRanges(address);
    this.load(true);
  }

  /** @param {boolean} isAskedFor Otherwise it is quiet, and keeps any graph that is there. */
  async load(isAskedFor) {
    const hasGraph = /ready|refreshing/.test(document.body.dataset.state || '');
    this.loading.abort();
    this.loading = new AbortController();
    const {signal} = this.loading;

    clearTimeout(this.timer);
    if (isAskedFor) showState(hasGraph ? 'refreshing' : 'loading', 'Loading…');
    try {
      const data = await fetchTimeline(timelineQuery(this.address), signal);
      this.showTimeline(data, isAskedFor);
      if (isAskedFor || !hasGraph) await this.loadProfile(data, isAskedFor, signal);
    } catch (error) {
      if (signal.aborted) return;
      const message = messageOf(error);
      if (isAskedFor || !hasGraph) showState('error', message);
      else fill('measure', [make('span', 'invalid', message)]);
    }

    const isWaiting = document.body.dataset.state === 'empty' && !this.address.get('range');
    this.keepUp(isWaiting ? EMPTY_REFRESH_MILLISECONDS : REFRESH_MILLISECONDS);
  }

  /** @param {number} delay */
  keepUp(delay) {
    if (this.address.get('span')) return;
    this.timer = setTimeout(() =>
      document.hidden || this.timeline.drag ? this.keepUp(delay) : this.load(false), delay);
  }

  /**
   * @param {TimelineData} data
   * @param {boolean} isAskedFor
   */
  showPickers(data, isAskedFor) {
    // A list's order follows the amounts, and should not change under the pointer unasked.
    if (isAskedFor || !(document.activeElement instanceof HTMLSelectElement)) {
      showSubjects(this.address, data, this.amounts);
    }
  }

  /**
   * @param {TimelineData} data
   * @param {boolean} isAskedFor
   */
  showTimeline(data, isAskedFor) {
    this.showPickers(data, isAskedFor);
    fill('measure', [describeMeasure(this.address.get('type', data.types[0]), data)]);
    fill('series', data.series.map(({name}, series) =>
      make('span', '', swatch(SERIES_COLOURS[series]), name)));

    // A young history fills the chart, rather than a sliver at its end.
    if (data.points.length > 0 && !this.address.get('span')) {
      data.from = Math.max(data.from, Math.min(data.points[0][0], data.to - SHORTEST_CHART));
    }
    this.timeline.data = data;
    this.timeline.draw();
  }

  /**
   * @param {TimelineData} timeline
   * @param {boolean} isAskedFor
   * @param {AbortSignal} signal
   */
  async loadProfile(timeline, isAskedFor, signal) {
    const query = profileQuery(this.address, timeline);
    /** @type {PageData} */
    const data = await fetchJson(`view/profile?${query}`, signal);
    const shown = repeatQuery(query, data);

    this.amounts = await fetchJson(`timeline?${amountsQuery(shown)}`, signal);
    this.shown = shown;
    this.showPickers(timeline, isAskedFor);
    showState('ready');
    this.viewer.load(data);
    this.showLinks();

    if (this.viewer.workings && this.viewer.workings.profile.sampleCount === 0) {
      showState('empty', explainAbsence(data).trim());
    }
  }

  showLinks() {
    const {workings} = this.viewer;
    if (!workings) return;

    const choice = this.viewer.readChoice(workings);
    const download = typed('download', HTMLAnchorElement);
    typed('open', HTMLAnchorElement).href = `flamegraph?${this.shown}${location.hash}`;
    download.href = `profile?${downloadQuery(this.shown, workings.profile, choice)}`;
    if (!choice.isOn.includes(true)) download.removeAttribute('href');
  }

  // History is rolled up as it ages, so the daemon may no longer have what an old graph shows.
  async download() {
    const path = element('download').getAttribute('href');
    const {workings} = this.viewer;
    if (!path || !workings) return;

    const reply = await fetchReply(path);
    if (coversTheSame(reply, workings.profile.data)) return saveReply(reply);
    throw new Error('Nothing was downloaded, because history no longer has exactly the range ' +
      'that was shown. Try again to see what it has now, and download that.');
  }
}

new View();
