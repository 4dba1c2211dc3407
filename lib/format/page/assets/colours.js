// Colour tells kinds of frame apart, or the causes of waits, or in a difference, how much each
// frame has changed.

/** @type {Record<Kind, {hue: number, spread: number, saturation: number, legend: string}>} */
const PALETTE = {
  // Each runtime has its own hue and legend.
  managed: {hue: 0, spread: 11, saturation: 76, legend: 'managed'},
  native: {hue: 16, spread: 20, saturation: 88, legend: 'native'},
  jit: {hue: 52, spread: 12, saturation: 62, legend: 'JIT'},
  kernel: {hue: 345, spread: 14, saturation: 62, legend: 'kernel'},
  waiting: {hue: 256, spread: 14, saturation: 56, legend: 'waiting'},
  gpu: {hue: 124, spread: 26, saturation: 46, legend: 'GPU'},
  marker: {hue: 220, spread: 0, saturation: 8, legend: ''},
  group: {hue: 220, spread: 0, saturation: 14, legend: ''},
};

function isDark() {
  return document.documentElement.dataset.theme === 'dark';
}

/**
 * A function keeps its shade wherever it appears.
 * @param {Kind} kind
 * @param {FrameView | null} runtime
 * @param {string} name
 */
function colourOfKind(kind, runtime = null, name = '') {
  const {spread, saturation, legend} = PALETTE[kind];
  const {hue} = runtime || PALETTE[kind];
  const shade = name ? hashText(name.slice(0, 80)) % 101 / 100 : 0.5;

  if (!legend) return `hsl(${hue}, ${saturation}%, ${isDark() ? 60 : 85}%)`;
  if (isDark()) return `hsl(${hue + spread * shade}, ${saturation * 0.76}%, ${60 + 5 * shade}%)`;
  return `hsl(${hue + spread * shade}, ${saturation}%, ${73 + 6 * shade}%)`;
}

/** @param {number} change From -1 for removed code to 1 for new. */
function colourOfChange(change) {
  const strength = Math.abs(change);
  const saturation = isDark() ? 90 * strength ** 0.7 : Math.min(400 * strength, 85);
  const lightness = isDark() ? 66 - 8 * strength : 88 - 22 * strength;
  return `hsl(${change > 0 ? 6 : 212}, ${saturation}%, ${lightness}%)`;
}

/**
 * Kernel frames are paler, so that the program's own stand out.
 * @param {{hue: number, saturation: number}} cause
 * @param {Kind} kind
 * @param {string} name
 */
function colourOfCause({hue, saturation}, kind = 'group', name = '') {
  const shade = kind === 'group' ? 0 : hashText(name.slice(0, 80)) % 101 / 100;
  const lightness = (isDark() ? 62 : 72) + 6 * shade + (kind === 'kernel' ? 12 : 0);
  return `hsl(${hue}, ${saturation * (isDark() ? 0.76 : 1)}%, ${lightness}%)`;
}

/**
 * @param {Samples} samples
 * @param {Call} call
 */
function colourOfCall({profile, coloursByCause}, call) {
  const {name, kind, runtime} = profile.functions[call.func];

  if (profile.data.base) {
    return colourOfChange(changeOf(call.base, call.value) / Math.max(call.base, call.value));
  }
  if (coloursByCause) {
    const cause = profile.data.causes[call.cause];
    return cause ? colourOfCause(cause, kind, name) : colourOfKind('group');
  }
  return colourOfKind(kind === 'kernel' && call.isWaiting ? 'waiting' : kind, runtime, name);
}

/** @param {Samples} samples */
function showLegend({profile, coloursByCause, shownCauses}) {
  const kinds = new Set(profile.functions.map((func) => func.kind));
  if (!profile.streams.some((stream) => stream.isWaiting)) kinds.delete('waiting');
  kinds.delete('managed');

  const runtimes = new Set(profile.functions.map((func) => func.runtime));
  const byRuntime = profile.data.views.filter((view) => runtimes.has(view))
    .map((view) => [colourOfKind('managed', view), view.language]);
  const byKind = /** @type {Kind[]} */ (Object.keys(PALETTE))
    .filter((kind) => kinds.has(kind) && PALETTE[kind].legend)
    .map((kind) => [colourOfKind(kind), PALETTE[kind].legend]);
  const byChange = ['removed', 'less', 'same', 'more', 'new']
    .map((text, index) => [colourOfChange([-1, -0.35, 0, 0.35, 1][index]), text]);
  const byCause = profile.data.causes.filter((_, cause) => shownCauses.has(cause))
    .map((cause) => [colourOfCause(cause), cause.name]);
  const entries =
    profile.data.base ? byChange : coloursByCause ? byCause : [...byRuntime, ...byKind];

  fill('legend', entries.map(([colour, text]) => make('span', '', swatch(colour), text)));
}
