// Unpacks the profile that data.c and tables.c wrote.

/**
 * @typedef {[begin: number, end: number]} Span Unix milliseconds.
 * @typedef {'native' | 'kernel' | 'jit' | 'managed' | 'marker' | 'gpu' | 'waiting' | 'group'} Kind
 *
 * @typedef {object} Stream
 * @property {string} type
 * @property {string} unit
 * @property {string} quality
 * @property {boolean} isWaiting
 * @property {boolean} hasLoss
 * @property {boolean} isLevel It is what was held at one moment, and not a sum over time.
 * @property {number} readAt That moment in Unix milliseconds, or 0.
 *
 * @typedef {{range: Span, gaps: Span[], coveredTime: number, streams: Stream[]}} Side
 *
 * @typedef {object} FrameView A value of --frames: one runtime's frames, or every runtime's.
 * @property {string} name
 * @property {string} language
 * @property {string} module Empty in the view of every runtime.
 * @property {string} bareMarker What stands for a stack with no frame left.
 * @property {number} hue
 * @property {number} bit It stands for this view in a set of views.
 *
 * @typedef {object} PageData
 * @property {string} title
 * @property {string} notice What the reader was not allowed to see.
 * @property {Side} current
 * @property {Side | null} base Its streams are numbered after the current ones.
 * @property {string} scaling "rate", "total" or "none".
 * @property {string} remarks Lines about how the sides were matched.
 * @property {boolean} matchesByName
 * @property {boolean} showsKernelThreads
 * @property {FrameView[]} views The first is of every runtime.
 * @property {{name: string, hue: number, saturation: number}[]} causes
 * @property {[thread: string, pool: string][]} pools
 * @property {string[]} strings
 * @property {string} tables
 *
 * @typedef {object} Func
 * @property {string} name
 * @property {string} key What tells it from the others.
 * @property {Kind} kind
 * @property {string} home Its binary, its source file, or the label that it is a value of.
 * @property {FrameView | null} runtime For a managed function, the narrowest view that has it.
 * @property {string} short Filled in when it is first shown.
 *
 * @typedef {{func: number, module: string, file: string, line: number}} Site
 */

/** @type {Kind[]} */
const KIND_BY_CODE = ['native', 'native', 'kernel', 'jit', 'managed', 'marker', 'gpu'];

/**
 * @param {string} base64
 * @returns {() => number} Gives the next number.
 */
function numberReader(base64) {
  const bytes = atob(base64);
  let position = 0;

  return () => {
    let byte = bytes.charCodeAt(position++);
    let number = byte & 0x7f;
    for (let scale = 128; byte >= 0x80; scale *= 128) {
      byte = bytes.charCodeAt(position++);
      number += (byte & 0x7f) * scale;
    }
    return number;
  };
}

/**
 * @param {Stream} first
 * @param {Stream} second
 */
function canBeAdded(first, second) {
  return first === second || (first.unit === second.unit && !first.isLevel && !second.isLevel);
}

class Profile {
  /** @param {PageData} data */
  constructor(data) {
    const next = numberReader(data.tables);
    this.data = data;
    this.streams = data.current.streams;

    /** @type {Func[]} */
    this.functions = [];
    /** @type {Map<string, number>} */
    this.functionByKey = new Map();
    /** @type {Site[]} */
    this.sites = [];
    this.addFunction('all', 'group', '');

    // By frame, the views that keep it.
    this.frameViews = [0];
    // By frame, its sites from the innermost. Entry 0 of each table means "none".
    this.frames = Array.from({length: next() + 1}, (_, frame) => frame ? this.readFrame(next) : []);

    this.stackParent = new Int32Array(next() + 1);
    this.stackFrame = new Int32Array(this.stackParent.length);
    for (let stack = 1; stack < this.stackParent.length; stack++) {
      const packed = next();
      this.stackFrame[stack] = packed >>> 1;
      this.stackParent[stack] = stack - (packed & 1 ? next() : 1);
    }

    /** @type {{parent: number, key: string, value: string}[]} */
    this.labels = [{parent: 0, key: '', value: ''}];
    for (let left = next(); left > 0; left--) {
      const [parent, key, text, number] = [next(), next(), next(), next()];
      this.labels.push({parent, key: data.strings[key], value: data.strings[text] || `${number}`});
    }

    this.sampleCount = next();
    this.stream = new Int32Array(this.sampleCount);
    this.stack = new Int32Array(this.sampleCount);
    this.labelSet = new Int32Array(this.sampleCount);
    this.count = new Float64Array(this.sampleCount);
    this.value = new Float64Array(this.sampleCount);
    // By sample, the views that keep the marker of its lost or truncated stack.
    this.lossViews = new Int32Array(this.sampleCount);
    // By sample, the function that gets a wait's self time, or 0 for the innermost.
    this.blamed = new Int32Array(this.sampleCount);
    const isIdle = new Uint8Array(this.sampleCount);
    for (let sample = 0; sample < this.sampleCount; sample++) {
      this.stream[sample] = next();
      this.stack[sample] = next();
      const packed = next();
      this.labelSet[sample] = packed >>> 2;
      isIdle[sample] = packed & 1;
      if (packed & 2) this.blamed[sample] = this.sites[this.frames[next()][next()]].func;
      this.count[sample] = next();
      this.value[sample] = next();
      this.lossViews[sample] = next();
    }

    if (this.streams.some((stream) => stream.isWaiting)) addWaitLabels(this, isIdle);
    this.labelKeys = [...new Set(this.labels.slice(1).map((label) => label.key))].sort();
  }

  /** @param {() => number} next */
  readFrame(next) {
    const {strings, views} = this.data;
    const kind = KIND_BY_CODE[next()];
    this.frameViews.push(next());
    const module = strings[next()];
    const runtime =
      kind === 'managed' ? views.find((view) => view.module === module) || views[0] : null;
    const sites = [];

    while (next()) {
      const [name, file, line] = [strings[next()], strings[next()], next()];
      const func = this.addFunction(name, kind, runtime && file ? file : module, runtime);
      sites.push(this.sites.push({func, module: runtime ? '' : module, file, line}) - 1);
    }
    return sites;
  }

  /**
   * Native code is its name alone, wherever it was installed. Managed code reuses names such as
   * <module> in every file, so there the file counts. Between two builds or two tools only the name
   * can, as in call_tree.c.
   * @param {string} name
   * @param {Kind} kind
   * @param {string} home
   * @param {FrameView | null} runtime
   */
  addFunction(name, kind, home, runtime = null) {
    const {matchesByName} = this.data;
    const isApart = kind === 'group' || kind === 'waiting' || (kind === 'kernel' && !matchesByName);
    let key = isApart ? `${kind}\0${name}` : name;
    if (kind === 'managed' && !matchesByName) key += `\0${home}`;

    let func = this.functionByKey.get(key);
    if (func === undefined) {
      func = this.functions.push({name, key, kind, home, runtime, short: ''}) - 1;
      this.functionByKey.set(key, func);
    }
    if (!this.functions[func].home) this.functions[func].home = home;
    return func;
  }

  /**
   * A frame that is not in the profile, such as a label's value.
   * @param {string} name
   * @param {Kind} kind
   * @param {string} home
   */
  addSite(name, kind, home = '') {
    const func = this.addFunction(name, kind, home);
    return this.sites.push({func, module: '', file: '', line: 0}) - 1;
  }

  /** The views worth offering: one for each runtime here, and if that is not one, for them all. */
  offeredViews() {
    const [every, ...runtimes] = this.data.views;
    const present = new Set(this.functions.map((func) => func.runtime));
    const own = runtimes.filter((view) => present.has(view));
    return own.length > 1 || (own.length === 0 && present.has(every)) ? [every, ...own] : own;
  }

  /**
   * By label set, the value of one key, or ''.
   * @param {string} key
   */
  labelValues(key) {
    /** @type {string[]} */
    const values = [];
    for (const label of this.labels) {
      values.push(label.key === key ? label.value : values[label.parent] || '');
    }
    return values;
  }

  /** @param {number} func */
  shortName(func) {
    const entry = this.functions[func];
    const isCompiled = entry.kind === 'native' || entry.kind === 'gpu';
    if (!entry.short) entry.short = isCompiled ? shortenName(entry.name) : entry.name;
    return entry.short;
  }

  /**
   * What stands for a function in the address. It is the same in every profile.
   * @param {number} func
   */
  token(func) {
    return hashText(this.functions[func].key).toString(36);
  }
}
