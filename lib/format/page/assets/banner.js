// The top of the page: what the profile is, what it covers, and what it lacks.

const LISTED_GAPS = 3;

/** @param {string} text */
function asSentence(text) {
  return text && `${text[0].toUpperCase()}${text.slice(1)}.`;
}

/** @param {Span[]} gaps */
function describeGaps(gaps) {
  const more = gaps.length > LISTED_GAPS ? `, and ${gaps.length - LISTED_GAPS} more gaps` : '';
  return `no data for ${gaps.slice(0, LISTED_GAPS).map(formatSpan).join(', ')}${more}`;
}

/**
 * @param {Side} side
 * @param {string} name
 */
function describeSide({range, gaps, streams}, name) {
  const length = formatAmount((range[1] - range[0]) * 1e6, 'nanoseconds');
  /** @type {(string | Node)[]} */
  const parts = [];

  if (range[1] > range[0]) {
    parts.push(range[0] ? `${formatSpan(range)} ${formatZone(range[0])} (${length})` : length);
  }
  const level = streams.find(({readAt}) => readAt > 0);
  if (level) parts.push(`${level.type} as it was at ${formatMoment(level.readAt)}`);
  for (const {type, quality, hasLoss} of streams.filter((stream) => stream.quality)) {
    parts.push(make('span', hasLoss ? 'warning' : '',
      streams.length > 1 ? `${type}: ${quality}` : quality));
  }
  if (gaps.length > 0) parts.push(make('span', 'warning', describeGaps(gaps)));

  return make('p', '', parts.length > 0 ? name : '',
    ...parts.flatMap((part, index) => index ? [' · ', part] : [part]));
}

/**
 * @param {Samples} samples
 * @param {Side} base
 * @param {string} wanted The scaling that was asked for.
 */
function describeScaling({profile, scaling, baseScale, isLevel}, base, wanted) {
  const scaled = `The base is scaled by ${Number(baseScale.toPrecision(3))}`;
  const [from, to] =
    [base, profile.data.current].map(({coveredTime}) => formatAmount(coveredTime, 'nanoseconds'));

  if (scaling === 'rate') return `${scaled}, from the ${from} that it covers to ${to}.`;
  if (scaling === 'total') return `${scaled}, to the same total.`;
  if (wanted === 'none' || (wanted === 'rate' && isLevel)) return 'The base is not scaled.';
  return `The base is not scaled, since ${
    wanted === 'rate' ? 'the duration of one profile is unknown' : 'one profile is empty'}.`;
}

/**
 * @param {Samples} samples
 * @param {Choice} choice
 */
function notesOn(samples, {showsKernel, scaling}) {
  const {streams, data} = samples.profile;
  const types = streams.filter((_, stream) => samples.isOn[stream]).map(({type}) => type);
  const notes = [];

  if (types.some((type) => /^gpu(_idle)?$/.test(type)) && types.length > 1) {
    notes.push('CPU and GPU time overlap, so their sum is more than the time that passed.');
  }
  if (types.includes('wall') && (types.includes('cpu') || types.includes('offcpu'))) {
    notes.push('wall already includes cpu and offcpu, so that time is counted twice.');
  }
  if (types.includes('wakeup') && (types.includes('wall') || types.includes('offcpu'))) {
    notes.push('wakeup shows the same waits by waking thread, so that time is counted twice.');
  }
  if (streams.some(({unit}) => unit !== samples.unit)) {
    notes.push('Types with different units cannot be added, so one unit is shown at a time.');
  }
  if (streams.some((level) => level.isLevel &&
      streams.some((other) => other !== level && other.unit === level.unit))) {
    notes.push('Memory that was held at one moment cannot be added to another type.');
  }
  if (types.includes('rss')) {
    notes.push('Resident memory has no stacks, and counts a shared page in each process.',
      HEAP_ADVICE);
  }
  if (samples.kernelTotal > 0 && !showsKernel) {
    notes.push(`Kernel threads are left out (${formatAmount(samples.kernelTotal, samples.unit)}).`);
  }
  if (data.base) {
    notes.push(describeScaling(samples, data.base, scaling));
    notes.push(...data.remarks.split('\n').filter(Boolean).map(asSentence));
    notes.push('Each width is the sum of base and new.');
  }
  return notes.join(' ');
}

/**
 * @param {Samples} samples
 * @param {number} stream
 * @param {Address} address
 */
function sourceButton({profile, isOn, streamTotals, baseScale}, stream, address) {
  const {type, unit} = profile.streams[stream];
  const base = formatAmount(streamTotals[stream + profile.streams.length] * baseScale, unit);
  const amount =
    `${profile.data.base ? `${base} → ` : ''}${formatAmount(streamTotals[stream], unit)}`;
  const isPlain = /^(nanoseconds|bytes|count|millionths)$/.test(unit);
  const button =
    make('button', '', `${type} `, make('b', '', isPlain ? amount : `${amount} ${unit}`));

  button.disabled = profile.streams.length === 1;
  button.title = button.disabled ? '' : 'Show or hide this type';
  button.setAttribute('aria-pressed', `${isOn[stream]}`);
  button.onclick = () => {
    const own = profile.streams[stream];
    const replacesOthers = !isOn[stream] && profile.streams.some((other, index) =>
      isOn[index] && !canBeAdded(own, other));
    const wanted = profile.streams.map((other, index) =>
      replacesOthers ? canBeAdded(own, other) : isOn[index] !== (index === stream));

    address.change({off: wanted.flatMap((is, index) => is ? [] : [index]).join('.')});
    element('sources').querySelectorAll('button')[stream].focus();
  };
  return button;
}

/**
 * @param {Samples} samples
 * @param {Choice} choice
 * @param {Address} address
 */
function showBanner(samples, choice, address) {
  const {data, streams} = samples.profile;
  const kind = data.base ? 'Difference' : streams.length > 1 ? 'Fused profile' : 'Profile';

  document.title = `${data.title || streams.map(({type}) => type).join(' + ')} · smolder`;
  fill('title', [data.title || kind]);
  fill('sources', streams.map((_, stream) => sourceButton(samples, stream, address)));
  fill('banner', [
    data.notice ? make('p', 'warning', asSentence(data.notice)) : '',
    make('p', '', notesOn(samples, choice)),
    data.base ? describeSide(data.base, 'Base: ') : '',
    describeSide(data.current, data.base ? 'New: ' : ''),
  ]);
}
