// Draws the call tree that the page carries. Names come from profiled programs, so they only ever
// reach the page as text.
'use strict';

/**
 * @typedef {'native' | 'kernel' | 'jit' | 'python' | 'marker' | 'process'} Kind
 * @typedef {[name: string, file: string, kind: Kind]} Func
 *
 * @typedef {object} Profile
 * @property {string} type
 * @property {string} begin
 * @property {number} duration
 * @property {string} quality
 * @property {Func[]} functions
 * @property {number[]} nodes Depth, function and self value of each node, depth first.
 *
 * @typedef {object} Tree Node 0 is the root, and a node's descendants directly follow it.
 * @property {Func[]} functions
 * @property {Int32Array} func
 * @property {Int32Array} depth
 * @property {Int32Array} parent
 * @property {Int32Array} end The node after the last descendant.
 * @property {Float64Array} self
 * @property {Float64Array} total
 * @property {Float64Array} left The value of everything drawn to its left.
 */

const ROW_HEIGHT = 20;
const NARROWEST_BOX = 0.4;
const NARROWEST_LABEL = 28;
const LABEL_PADDING = 4;

/**
 * Hue, hue spread and saturation.
 * @type {Record<Kind, [number, number, number]>}
 */
const PALETTE = {
  native: [10, 22, 86],
  kernel: [196, 22, 58],
  jit: [96, 30, 48],
  python: [46, 12, 86],
  marker: [350, 0, 22],
  process: [35, 0, 10],
};

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${id}`);
  return found;
}

/** @param {string} id @param {string} text */
function setText(id, text) {
  element(id, HTMLElement).textContent = text;
}

/** @param {number} nanoseconds @returns {string} */
function formatTime(nanoseconds) {
  if (nanoseconds >= 120e9) return `${(nanoseconds / 60e9).toFixed(1)} min`;
  if (nanoseconds >= 1e9) return `${(nanoseconds / 1e9).toFixed(2)} s`;
  return `${(nanoseconds / 1e6).toFixed(nanoseconds >= 1e7 ? 0 : 1)} ms`;
}

/** @param {Profile} profile @returns {Tree} */
function buildTree(profile) {
  const count = profile.nodes.length / 3 + 1;
  /** @type {Tree} */
  const tree = {
    functions: [['all', '', 'process'], ...profile.functions],
    func: new Int32Array(count),
    depth: new Int32Array(count),
    parent: new Int32Array(count),
    end: new Int32Array(count),
    self: new Float64Array(count),
    total: new Float64Array(count),
    left: new Float64Array(count),
  };

  const path = [0];
  for (let node = 1; node < count; node++) {
    const depth = profile.nodes[node * 3 - 3] + 1;
    tree.depth[node] = depth;
    tree.func[node] = profile.nodes[node * 3 - 2] + 1;
    tree.self[node] = profile.nodes[node * 3 - 1];
    tree.left[node] = tree.left[node - 1] + tree.self[node - 1];
    tree.parent[node] = path[depth - 1];
    path[depth] = node;
  }

  for (let node = count - 1; node >= 0; node--) {
    tree.total[node] += tree.self[node];
    tree.end[node] = Math.max(tree.end[node], node + 1);
    if (node === 0) break;
    const parent = tree.parent[node];
    tree.total[parent] += tree.total[node];
    tree.end[parent] = Math.max(tree.end[parent], tree.end[node]);
  }
  return tree;
}

/**
 * The same profile with Python frames alone, merging the calls that only native frames kept apart.
 *
 * @typedef {{func: number, self: number, callees: Map<number, Call>}} Call
 * @param {Profile} profile
 * @returns {Profile}
 */
function keepPython(profile) {
  /** @type {Func[]} */
  const functions = [...profile.functions, ['[no Python frames]', '', 'marker']];
  /** @type {Call} */
  const root = {func: -1, self: 0, callees: new Map()};
  /** @param {Call} caller @param {number} func @returns {Call} */
  const callee = (caller, func) => {
    const call = caller.callees.get(func) || {func, self: 0, callees: new Map()};
    caller.callees.set(func, call);
    return call;
  };

  const path = [root];
  for (let i = 0; i < profile.nodes.length; i += 3) {
    const [depth, func, self] = profile.nodes.slice(i, i + 3);
    const [name, , kind] = functions[func];
    const stays = kind === 'python' || kind === 'process' ||
      (kind === 'marker' && /^\[lost|Python/.test(name));
    let call = path[depth + 1] = stays ? callee(path[depth], func) : path[depth];

    const isBare = call === root || functions[call.func][2] === 'process';
    if (self > 0 && isBare) call = callee(call, functions.length - 1);
    call.self += self;
  }

  /** @type {number[]} */
  const nodes = [];
  /** @param {Call} caller @param {number} depth */
  const flatten = (caller, depth) => [...caller.callees.values()]
    .sort((a, b) => functions[a.func][0].localeCompare(functions[b.func][0]))
    .forEach((call) => {
      nodes.push(depth, call.func, call.self);
      flatten(call, depth + 1);
    });
  flatten(root, 0);
  return {...profile, functions, nodes};
}

/**
 * A function keeps its colour wherever it appears.
 * @param {Func} func
 * @returns {string}
 */
function colourOf([name, , kind]) {
  let hash = 0;
  for (let i = 0; i < Math.min(name.length, 80); i++) {
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
  }
  const [hue, spread, saturation] = PALETTE[kind];
  const shade = (hash >>> 8) % 101 / 100;
  return `hsl(${hue + spread * shade}, ${saturation}%, ${68 + 6 * shade}%)`;
}

class FlameGraph {
  /** @param {Tree} tree */
  constructor(tree) {
    this.tree = tree;
    this.colours = tree.functions.map(colourOf);
    this.canvas = element('graph', HTMLCanvasElement);
    this.viewport = element('viewport', HTMLElement);
    this.focus = 0;
    // Whether each function matches, while there is a search.
    /** @type {boolean[] | null} */
    this.matches = null;
    /** @type {{node: number, x: number, width: number}[]} */
    this.boxes = [];
  }

  /** @param {Tree} tree */
  show(tree) {
    this.tree = tree;
    this.colours = tree.functions.map(colourOf);
    this.zoom(0);
  }

  /** @param {number} value @returns {string} */
  share(value) {
    return `${formatTime(value)} (${(100 * value / (this.tree.total[0] || 1)).toFixed(1)}%)`;
  }

  /** @param {number} node */
  zoom(node) {
    const {functions, func, total} = this.tree;
    this.focus = node;
    element('reset', HTMLButtonElement).disabled = node === 0;
    setText('focus', `${functions[func[node]][0]}: ${this.share(total[node])}`);
    this.layOut();
  }

  /** @param {RegExp | null} pattern @returns {number} The value under matching functions. */
  search(pattern) {
    const {functions, func, total, end} = this.tree;
    const matches = pattern && functions.map(([name], index) => index > 0 && pattern.test(name));
    let matched = 0;

    for (let node = 0; matches && node < func.length;) {
      const isMatch = matches[func[node]];
      if (isMatch) matched += total[node];
      node = isMatch ? end[node] : node + 1;
    }
    this.matches = matches;
    this.draw();
    return matched;
  }

  layOut() {
    const {parent, depth, end, total, left} = this.tree;
    const fullWidth = this.viewport.clientWidth;
    const scale = fullWidth / total[this.focus];
    let deepest = 0;

    this.boxes = [];
    for (let node = this.focus; node > 0; node = parent[node]) {
      this.boxes.push({node: parent[node], x: 0, width: fullWidth});
    }
    for (let node = this.focus; node < end[this.focus];) {
      const width = total[node] * scale;
      if (!(width >= NARROWEST_BOX)) {
        node = end[node];
        continue;
      }
      this.boxes.push({node, x: (left[node] - left[this.focus]) * scale, width});
      deepest = Math.max(deepest, depth[node]);
      node++;
    }

    // A canvas cannot be as tall as a deep graph, so it covers only the rows in view.
    const fullHeight = (deepest + 1) * ROW_HEIGHT;
    element('extent', HTMLElement).style.height = `${fullHeight}px`;
    this.canvas.style.height = `${Math.min(fullHeight, this.viewport.clientHeight)}px`;
    this.draw();
  }

  draw() {
    const {canvas, tree} = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = canvas.getContext('2d');
    if (!context) return;

    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = '12px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace';
    context.textBaseline = 'middle';
    const letterWidth = context.measureText('m').width;
    const top = this.viewport.scrollTop;
    const height = canvas.clientHeight;

    for (const {node, x, width} of this.boxes) {
      const y = tree.depth[node] * ROW_HEIGHT - top;
      if (y < -ROW_HEIGHT || y > height) continue;

      const func = tree.func[node];
      const unmatched = this.matches ? '#c9c5bf' : this.colours[func];
      context.globalAlpha = tree.depth[node] < tree.depth[this.focus] ? 0.6 : 1;
      context.fillStyle = this.matches && this.matches[func] ? '#d98cf5' : unmatched;
      context.fillRect(x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
      if (width < NARROWEST_LABEL) continue;

      const name = tree.functions[func][0];
      const room = width - 2 * LABEL_PADDING;
      const letters = Math.floor(room / letterWidth);
      context.globalAlpha = 1;
      context.fillStyle = '#1c1917';
      context.fillText(name.length <= letters ? name : `${name.slice(0, letters - 1)}…`,
        x + LABEL_PADDING, y + ROW_HEIGHT / 2, room);
    }
  }

  /** @param {MouseEvent} event @returns {number} The node under the pointer, or -1. */
  nodeAt(event) {
    const depth = Math.floor((event.offsetY + this.viewport.scrollTop) / ROW_HEIGHT);
    const box = this.boxes.find(({node, x, width}) =>
      this.tree.depth[node] === depth && event.offsetX >= x && event.offsetX < x + width);
    return box ? box.node : -1;
  }
}

/** @param {FlameGraph} graph @param {MouseEvent} event */
function showTooltip(graph, event) {
  const tooltip = element('tooltip', HTMLElement);
  const node = graph.nodeAt(event);
  tooltip.hidden = node < 0;
  graph.canvas.style.cursor = node < 0 ? '' : 'pointer';
  if (node < 0) return;

  const {functions, func, total, self} = graph.tree;
  const [name, file] = functions[func[node]];
  setText('tooltip-name', name);
  setText('tooltip-detail',
    `Total ${graph.share(total[node])} · self ${graph.share(self[node])}\n${file}`);

  tooltip.style.left = '0';
  const x = Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 8);
  const below = event.clientY + 16;
  const fitsBelow = below + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(x, 0)}px`;
  tooltip.style.top = `${fitsBelow ? below : Math.max(below - 24 - tooltip.offsetHeight, 0)}px`;
}

/** @param {FlameGraph} graph @param {string} text */
function runSearch(graph, text) {
  const status = element('matched', HTMLElement);
  let pattern = null;
  try {
    // As in editors, case matters only once the user types a capital.
    if (text) pattern = new RegExp(text, text === text.toLowerCase() ? 'i' : '');
  } catch (error) {
    status.textContent = 'Not a valid regular expression';
  }

  const matched = graph.search(pattern);
  status.classList.toggle('invalid', text !== '' && !pattern);
  if (pattern || !text) status.textContent = pattern ? `Matched ${graph.share(matched)}` : '';
}

/** @param {FlameGraph} graph */
function connectControls(graph) {
  const search = element('search', HTMLInputElement);

  search.addEventListener('input', () => runSearch(graph, search.value));
  element('reset', HTMLButtonElement).addEventListener('click', () => graph.zoom(0));
  graph.viewport.addEventListener('scroll', () => graph.draw());
  new ResizeObserver(() => graph.layOut()).observe(graph.viewport);

  graph.canvas.addEventListener('mousemove', (event) => showTooltip(graph, event));
  graph.canvas.addEventListener('mouseleave', () => {
    element('tooltip', HTMLElement).hidden = true;
  });
  graph.canvas.addEventListener('click', (event) => {
    const node = graph.nodeAt(event);
    if (node >= 0) graph.zoom(node);
  });

  addEventListener('keydown', (event) => {
    if (event.target === search) return;
    if (event.key === 'Escape') graph.zoom(0);
    if (event.key === '/') {
      event.preventDefault();
      search.focus();
    }
  });
}

function main() {
  /** @type {Profile} */
  const profile = JSON.parse(element('profile', HTMLScriptElement).text);
  const graph = new FlameGraph(buildTree(profile));
  const total = graph.tree.total[0];

  document.title = `${profile.type} profile · smolder`;
  setText('title', `${profile.type} profile`);
  setText('banner', `${formatTime(total)} in the ${formatTime(profile.duration)} ` +
    `from ${profile.begin} · ${profile.quality}`);
  element('empty', HTMLElement).hidden = total > 0;

  const pythonOnly = element('python-only', HTMLInputElement);
  const hasPython = profile.functions.some(([, , kind]) => kind === 'python');
  element('frames', HTMLElement).hidden = !hasPython;
  pythonOnly.addEventListener('change', () => {
    graph.show(buildTree(pythonOnly.checked ? keepPython(profile) : profile));
    runSearch(graph, element('search', HTMLInputElement).value);
  });

  connectControls(graph);
  graph.zoom(0);
}

main();
