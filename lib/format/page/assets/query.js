// What the view asks the daemon for: its part of the address, and the bar that changes that.

const USUAL_LAST = '15m';
const SUBJECT = /^(service|pid)=([^]*)$/;
const SUBJECT_GROUPS = /** @type {const} */ ([
  {list: 'services', key: 'service', heading: 'Services'},
  {list: 'processes', key: 'pid', heading: 'Processes'},
]);

/**
 * @param {Address} address
 * @param {string} key
 * @returns {Span | null}
 */
function spanIn(address, key) {
  const match = /^(\d{1,13})-(\d{1,13})$/.exec(address.get(key));
  return match && [Number(match[1]), Number(match[2])];
}

/** @param {Span | null} span */
function spellSpan(span) {
  return span ? span.map(Math.round).join('-') : '';
}

/**
 * The parameters that choose a type and a service or process.
 * @param {Address} address
 */
function subjectOf(address) {
  const parameters = new URLSearchParams();
  const [, key, value] = SUBJECT.exec(address.get('of')) || [];

  if (address.get('type')) parameters.set('type', address.get('type'));
  if (key === 'pid') parameters.set('pid', value);
  if (key === 'service') parameters.set('label', `service=${value}`);
  if (key) parameters.set('kernel_threads', '1');
  return parameters;
}

/**
 * @param {URLSearchParams} parameters
 * @param {string} prefix
 * @param {Span} span
 */
function setSpan(parameters, prefix, [begin, end]) {
  parameters.set(`${prefix}from`, (begin / 1e3).toFixed(3));
  parameters.set(`${prefix}to`, (end / 1e3).toFixed(3));
}

/** @param {Address} address */
function timelineQuery(address) {
  const parameters = subjectOf(address);
  const span = spanIn(address, 'span');

  if (span) setSpan(parameters, '', span);
  else parameters.set('from', `now-${address.get('last', USUAL_LAST)}`);
  return parameters.toString();
}

/**
 * With no range chosen, it is all that the timeline has.
 * @param {Address} address
 * @param {TimelineData} timeline
 */
function profileQuery(address, {points, from, to, types}) {
  const parameters = subjectOf(address);
  const base = spanIn(address, 'base');
  /** @type {Span} */
  const whole = points.length > 0 ?
    [Math.max(points[0][0], from), Math.min(points[points.length - 1][1], to)] : [from, to];

  parameters.set('type', address.get('type', types[0]));
  setSpan(parameters, '', spanIn(address, 'range') || whole);
  if (base) setSpan(parameters, 'base_', base);
  return parameters;
}

/**
 * Asks again for exactly what an answer covered, which may be more or less than was asked for.
 * @param {URLSearchParams} asked
 * @param {PageData} data
 */
function repeatQuery(asked, {current, base}) {
  const parameters = new URLSearchParams(asked);

  if (current.coveredTime) setSpan(parameters, '', current.range);
  if (base && base.coveredTime) setSpan(parameters, 'base_', base.range);
  return parameters;
}

/**
 * Has the daemon do what the page's switches do.
 * @param {URLSearchParams} shown
 * @param {Profile} profile
 * @param {Choice} choice
 */
function downloadQuery(shown, {streams, data}, {isOn, showsKernel, scaling, view}) {
  const parameters = new URLSearchParams(shown);
  const sources = streams.filter((_, stream) => isOn[stream]);

  parameters.set('type', sources.map(({type}) => type).join(','));
  parameters.set('kernel_threads', showsKernel ? '1' : '0');
  if (sources.length > 1) parameters.set('fuse', '1');
  if (view) parameters.set('frames', view.name);
  if (data.base) parameters.set('normalize', scaling);
  return parameters;
}

/**
 * The timeline of just the graph's range, for what each service and process cost in it.
 * @param {URLSearchParams} shown
 */
function amountsQuery(shown) {
  return new URLSearchParams([...shown].filter(([key]) => ['type', 'from', 'to'].includes(key)));
}

/**
 * A first drag chooses a range, and a second compares the later of the two with the earlier.
 * @param {Address} address
 * @param {Span | null} span
 */
function chooseSpan(address, span) {
  const first = spanIn(address, 'base') ? null : spanIn(address, 'range');
  const [base, range] = span && first ? [first, span].sort((a, b) => a[0] - b[0]) : [null, span];
  address.change({range: spellSpan(range), base: spellSpan(base)});
}

/**
 * Those that cost anything in the graph's range come first, and then the rest of the chart's.
 * @param {'services' | 'processes'} list
 * @param {TimelineData} data
 * @param {TimelineData | null} amounts
 */
function subjectTexts(list, data, amounts) {
  /** @type {Map<string, string>} */
  const texts = new Map();

  for (const source of amounts ? [amounts, data] : [data]) {
    for (const owner of source[list]) {
      const key = 'pid' in owner ? `pid=${owner.pid}` : `service=${owner.name}`;
      const name = 'pid' in owner ? `${owner.name} (${owner.pid})` : owner.name;
      const amount = source === amounts ? ` · ${formatAmount(owner.value, source.unit)}` : '';
      if (!texts.has(key)) texts.set(key, name + amount);
    }
  }
  return texts;
}

/**
 * @param {Address} address
 * @param {TimelineData} data
 * @param {TimelineData | null} amounts Of the graph's range, once there is a graph.
 */
function showSubjects(address, data, amounts) {
  const {types} = data;
  const type = address.get('type', types[0]);
  const fused = ['offcpu', 'gpu'].filter((other) => types.includes(other) && types.includes('cpu'));
  const typeNames = [...[...types].sort(), ...fused.map((other) => `cpu,${other}`), type];
  fillOptions('type', new Map(typeNames.map((name) => [name, name.replace(/,/g, ' + ')])));
  typed('type', HTMLSelectElement).value = type;

  const place = spanIn(address, 'base') ? ', in the new range' : '';
  const [chosen = '', chosenKey, chosenName] = SUBJECT.exec(address.get('of')) || [];
  for (const {list, key, heading} of SUBJECT_GROUPS) {
    const texts = subjectTexts(list, data, amounts);
    if (key === chosenKey && !texts.has(chosen)) texts.set(chosen, chosenName);
    fillOptions(list, texts);
    typed(list, HTMLOptGroupElement).label = heading + place;
  }
  typed('target', HTMLSelectElement).value = chosen;
}

/** @param {Address} address */
function showRanges(address) {
  const [range, base] = [spanIn(address, 'range'), spanIn(address, 'base')];

  for (const [prefix, span] of /** @type {const} */ ([['', range], ['base-', base]])) {
    ['from', 'to'].forEach((end, index) => {
      const field = typed(prefix + end, HTMLInputElement);
      field.value = span ? formatMoment(span[index]) : '';
      field.placeholder = index ? 'to' : 'from, as 03:12';
      field.setCustomValidity('');
    });
  }

  typed('last', HTMLSelectElement).value =
    address.get('span') ? 'zoomed' : address.get('last', USUAL_LAST);
  element('base-fields').hidden = !base;
  element('compare').hidden = !range || base !== null;
  element('zoom-in').hidden = element('clear').hidden = !range;
  const next = base ? 'Drag again to start over.' : 'Drag a second range to compare the two.';
  fill('hint', [range ? next : 'Drag to choose a range.']);
}

/**
 * "2026-03-01 03:12:00", or "03:12" for the last time that the clock showed it.
 * @param {string} text
 * @param {number} after For a time with no date, take the first one after this instead.
 */
function parseMoment(text, after = NaN) {
  const match = /^(?:(\d{4}-\d\d-\d\d)[ T])?(\d\d?):(\d\d(?::\d\d)?)$/.exec(text.trim());
  if (!match) return NaN;

  const day = match[1] || formatMoment(after || Date.now()).slice(0, 10);
  const moment = new Date(`${day}T${match[2].padStart(2, '0')}:${match[3]}`);
  if (!match[1] && moment.getTime() <= after) moment.setDate(moment.getDate() + 1);
  if (!match[1] && !after && moment.getTime() > Date.now()) moment.setDate(moment.getDate() - 1);
  return moment.getTime();
}

/**
 * @param {Address} address
 * @param {string} prefix
 * @param {string} key
 */
function connectRangeFields(address, prefix, key) {
  const [from, to] = ['from', 'to'].map((end) => typed(prefix + end, HTMLInputElement));

  from.onchange = to.onchange = () => {
    const begin = parseMoment(from.value);
    const end = parseMoment(to.value, begin);

    from.setCustomValidity(begin || !from.value ? '' : 'Give a time such as 03:12');
    to.setCustomValidity(end > begin || !to.value ? '' : 'Give a time after the start');
    if (end > begin) address.change({[key]: spellSpan([begin, end])});
  };
}

/** @param {Address} address */
function connectQuery(address) {
  const [type, target, last] = ['type', 'target', 'last'].map((id) => typed(id, HTMLSelectElement));

  type.onchange = () => address.change({type: type.value, off: '', zoom: ''});
  target.onchange = () => address.change({of: target.value});
  last.onchange = () => address.change({last: last.value, span: ''});
  element('clear').onclick = () => chooseSpan(address, null);
  element('compare').onclick = () => {
    const [begin, end] = spanIn(address, 'range') || [0, 0];
    chooseSpan(address, [2 * begin - end, begin]);
  };
  element('zoom-in').onclick = () => {
    const range = spanIn(address, 'range') || [0, 0];
    const base = spanIn(address, 'base');
    const times = [...range, ...(base || [])];
    address.change({
      span: spellSpan([Math.min(...times), Math.max(...times)]),
      range: base ? address.get('range') : '',
    });
  };

  connectRangeFields(address, '', 'range');
  connectRangeFields(address, 'base-', 'base');
}
