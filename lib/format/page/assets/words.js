// Amounts, times and names as people read them.

/** @type {Record<string, [number, string][]>} */
const MULTIPLES = {
  nanoseconds: [[36e11, ' h'], [6e10, ' min'], [1e9, ' s'], [1e6, ' ms'], [1e3, ' µs'], [1, ' ns']],
  bytes: [[2 ** 40, ' TiB'], [2 ** 30, ' GiB'], [2 ** 20, ' MiB'], [1024, ' KiB'], [1, ' B']],
  count: [[1e12, ' T'], [1e9, ' G'], [1e6, ' M']],
};

const HEAP_ADVICE = 'To see which functions allocate and hold memory, start the service with ' +
  'LD_PRELOAD set to the path of libsmolder-heap.so, or run “smolder record -t heap -- COMMAND”.';

/** @param {string} type */
function needsHeapShim(type) {
  return /^(alloc|heap|last_heap)$/.test(type);
}

/**
 * @param {number} value
 * @param {string} unit
 * @returns {string}
 */
function formatAmount(value, unit) {
  if (unit === 'millionths') return formatAmount(value / 1e6, 'count');
  if (value === 0) return '0';

  const multiples = unit === 'nanoseconds' || unit === 'bytes' ? MULTIPLES[unit] : MULTIPLES.count;
  const [size, suffix] = multiples.find(([multiple, name]) =>
    Math.abs(value) >= multiple * (name === ' min' || name === ' h' ? 3 : 1)) || [1, ''];
  const scaled = Math.abs(value / size);
  const digits = scaled >= 100 ? 0 : scaled >= 10 ? 1 : scaled >= 0.1 ? 2 : 6;
  return (value / size).toLocaleString('en-US', {maximumFractionDigits: digits}) + suffix;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
  const percent = 100 * part / (whole || 1);
  return `${percent.toFixed(percent > 0 && percent < 1 ? 2 : 1)}%`;
}

/**
 * Scaling leaves a trace in the last digits, which is no change.
 * @param {number} base
 * @param {number} value
 */
function changeOf(base, value) {
  return Math.abs(value - base) > 1e-9 * value ? value - base : 0;
}

/**
 * @param {number} change
 * @param {string} unit
 */
function formatChange(change, unit) {
  return (change > 0 ? '+' : change < 0 ? '−' : '') + formatAmount(Math.abs(change), unit);
}

/** @param {number} change */
function classOfChange(change) {
  return change > 0 ? 'grew' : change < 0 ? 'shrank' : '';
}

/**
 * "2026-03-01 03:12:00", in the browser's time zone.
 * @param {number} time Unix milliseconds.
 */
function formatMoment(time) {
  const shifted = new Date(Math.round(time / 1e3) * 1e3 - new Date(time).getTimezoneOffset() * 6e4);
  return shifted.toISOString().slice(0, 19).replace('T', ' ');
}

/** @param {Span} span */
function formatSpan([begin, end]) {
  const [from, to] = [formatMoment(begin), formatMoment(end)];
  return `${from} – ${to.slice(0, 10) === from.slice(0, 10) ? to.slice(11) : to}`;
}

/** @param {number} time */
function formatZone(time) {
  const parts = new Intl.DateTimeFormat('en-US', {timeZoneName: 'short'}).formatToParts(time);
  return parts.filter((part) => part.type === 'timeZoneName').map((part) => part.value).join('');
}

/** @param {string} path */
function baseName(path) {
  return path.slice(path.lastIndexOf('/') + 1);
}

const OPERATOR = /\boperator(?:\(\)|\[\]|<=>|->\*?|<<=?|>>=?|&&|\|\||\+\+|--|[^\w\s]=?| \w+)/;
const NAME_TOKEN = new RegExp(`${OPERATOR.source}|->|\\w+|[^]`, 'g');

/**
 * The start of a name that was too intricate for the demangler.
 * @param {string} mangled
 */
function outerScopes(mangled) {
  const scopes = [];
  let rest = mangled.replace(/^_ZNK?/, '');

  for (let length; (length = /^\d+/.exec(rest));) {
    const end = length[0].length + Number(length[0]);
    scopes.push(rest.slice(length[0].length, end));
    rest = rest.slice(end);
  }
  return scopes.join('::') + (rest.startsWith('E') ? '' : '…');
}

/**
 * A C++ or Rust name without its return type, template arguments and parameters.
 * @param {string} name
 */
function shortenName(name) {
  if (/^_ZNK?\d/.test(name)) return outerScopes(name);

  const plain = name.replace(/\(anonymous namespace\)::| \[clone [^\]]*\]|\[abi:\w+\]/g, '')
    .replace(/^<(?:&(?:mut )?)?([\w:]+)(?=.*>::)/, '$1<');
  if (!/::|^[\w *]+[<(].*[>)]$/.test(plain) || /^[^\s<(]+ \(.*\)$/.test(plain)) return name;

  let [short, depth] = ['', 0];
  for (const token of plain.match(NAME_TOKEN) || []) {
    if (token === '<' || token === '(') depth++;
    else if (token === '>' || token === ')') depth--;
    else if (depth === 0) short += token;
    if (depth < 0) return name;
  }

  short = short.replace(/ (?:const|volatile|&&?)(?=::|$| &)/g, '').trim();
  return short.replace(/^.*(?<!\boperator) [*&]*/, '') || name;
}

/**
 * Gives up the outer scopes first, since the last part says most, unless that is as bare as "call".
 * @param {string} name
 * @param {number} letters
 */
function fitName(name, letters) {
  let fitted = name;
  while (fitted.length > letters && /^[^:]*::(?!\{|operator|\w{1,5}$)/.test(fitted)) {
    fitted = fitted.slice(fitted.indexOf('::') + 2);
  }
  return fitted.length <= letters ? fitted : `${fitted.slice(0, letters - 1)}…`;
}

/** @param {string} text */
function hashText(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}
