// What is known about one box: its amounts, its sources, and the lines that its samples were at.

/** @typedef {[term: string, detail: string | Node]} Fact */

const LISTED_LINES = 4;
const LONGEST_SHOWN_NAME = 700;

/**
 * @param {Tree} tree
 * @param {Call} call
 */
function inspectCall(tree, call) {
  const {profile} = tree.samples;
  const byStream = profile.streams.map(() => 0);
  /** @type {Map<number, number>} */
  const bySite = new Map();
  let [count, self] = [0, 0];

  for (let i = call.from; i < call.to; i++) {
    const sample = tree.order[i];
    const value = profile.value[sample];

    // Removed code has only the base's lines to show.
    if (tree.samples.isBase(sample) !== (call.value === 0)) continue;
    const site = tree.siteAt(sample, call.depth);
    if (site >= 0) bySite.set(site, (bySite.get(site) || 0) + value);
    if (call.value === 0) continue;

    const next = tree.siteAt(sample, call.depth + 1);
    byStream[profile.stream[sample]] += value;
    count += profile.count[sample];
    if (next < 0 || next === tree.samples.stateOf(sample)) self += value;
  }
  return {byStream, bySite, count, self};
}

/**
 * @param {Samples} samples
 * @param {Map<number, number>} bySite
 * @returns {Fact[]}
 */
function placeFacts({profile}, bySite) {
  /** @type {Map<string, {site: Site, value: number}>} */
  const lines = new Map();
  const modules = new Set();
  let whole = 0;

  for (const [index, value] of bySite) {
    const site = profile.sites[index];
    const key = `${site.file}:${site.line}`;
    const line = lines.get(key) || {site, value: 0};

    line.value += value;
    whole += value;
    if (site.file) lines.set(key, line);
    if (site.module) modules.add(site.module);
  }

  const hottest = [...lines.values()].sort((a, b) => b.value - a.value).slice(0, LISTED_LINES);
  /** @type {Fact[]} */
  const facts = hottest.map(({site, value}, index) => {
    const file = index > 0 && site.file === hottest[0].site.file ? baseName(site.file) : site.file;
    const share = make('span', 'muted', lines.size > 1 ? ` ${formatShare(value, whole)}` : '');
    const line = site.line ? `:${site.line}` : '';
    return [index ? '' : 'Source', make('span', '', file, line, share)];
  });
  if (modules.size > 0) facts.push(['Binary', [...modules].slice(0, LISTED_LINES).join(', ')]);
  return facts;
}

/**
 * @param {Samples} samples
 * @param {Call} call
 */
function describeChange({unit}, {base, value}) {
  const change = changeOf(base, value);
  const share = `${change > 0 ? '+' : change < 0 ? '−' : ''}${formatShare(Math.abs(change), base)}`;
  return `${formatChange(change, unit)} (${base === 0 ? 'new' : value === 0 ? 'removed' : share})`;
}

/**
 * @param {Tree} tree
 * @param {Call} call
 * @returns {Fact[]}
 */
function factsOf(tree, call) {
  const {samples} = tree;
  const {profile, unit} = samples;
  const {kind, home, runtime} = profile.functions[call.func];
  const {byStream, bySite, count, self} = inspectCall(tree, call);
  /** @type {Fact[]} */
  const facts = [['Total', samples.describe(call.value)]];

  if (profile.data.base) {
    const change = classOfChange(changeOf(call.base, call.value));
    facts.push(
      ['Base', `${formatAmount(call.base, unit)} (${formatShare(call.base, samples.baseTotal)})`],
      ['Change', make('span', change, describeChange(samples, call))]);
  }
  if (!tree.isInverted && kind !== 'group') facts.push(['Self', samples.describe(self)]);
  if (samples.isOn.filter(Boolean).length > 1) {
    byStream.forEach((value, stream) => {
      if (value > 0) facts.push([profile.streams[stream].type, formatAmount(value, unit)]);
    });
  }
  if (count > 0 && count !== call.value && profile.streams[0].quality) {
    const counted = needsHeapShim(samples.type) ? 'Blocks' : 'Samples';
    facts.push([samples.type === 'rss' ? 'Processes' : counted, count.toLocaleString('en-US')]);
  }
  if (call.cause >= 0 && kind !== 'waiting' && home !== 'cause') {
    facts.push(['Cause', profile.data.causes[call.cause].name]);
  }
  if (kind === 'group' && home) facts.push(['Label', home]);
  if (runtime && runtime.module) facts.push(['Language', runtime.language]);
  return [...facts, ...placeFacts(samples, bySite)];
}

class Tooltip {
  constructor() {
    this.box = element('tooltip');
    /** @type {Call | null} */
    this.call = null;
  }

  hide() {
    this.box.hidden = true;
    this.call = null;
  }

  /**
   * @param {Tree} tree
   * @param {Call} call
   * @param {number} x
   * @param {number} y
   */
  show(tree, call, x, y) {
    if (call !== this.call) {
      const {name} = tree.samples.profile.functions[call.func];
      const parts = factsOf(tree, call).flatMap(([term, detail]) =>
        [make('dt', '', term), make('dd', '', detail)]);

      fill('tooltip-name',
        [name.length > LONGEST_SHOWN_NAME ? `${name.slice(0, LONGEST_SHOWN_NAME)}…` : name]);
      fill('tooltip-detail', [make('dl', '', ...parts)]);
      this.call = call;
    }
    placeTooltip(x, y);
  }
}

/**
 * @param {number} x
 * @param {number} y
 */
function placeTooltip(x, y) {
  const box = element('tooltip');
  box.hidden = false;
  box.style.left = '0';

  const fitsBelow = y + 16 + box.offsetHeight < innerHeight;
  box.style.left = `${Math.max(Math.min(x + 12, innerWidth - box.offsetWidth - 8), 0)}px`;
  box.style.top = `${fitsBelow ? y + 16 : Math.max(y - 12 - box.offsetHeight, 0)}px`;
}
