// A call tree that grows only where it is looked at. A node is a run of samples, and gets its
// children by sorting that run on the next frame. So the cost of a view follows what is on the
// screen, and not the millions of nodes that are too narrow to draw.

/**
 * @typedef {object} Call
 * @property {number} func
 * @property {Call | null} parent
 * @property {number} depth
 * @property {number} from Its samples, within the tree's order.
 * @property {number} to
 * @property {number} value
 * @property {number} base
 * @property {boolean} isWaiting Whether all of its samples are.
 * @property {number} cause The one that all of its samples have, or -1.
 * @property {Call[] | null} children Widest first and idle ones last, once they are known.
 */

/**
 * @param {number} func
 * @param {Call | null} parent
 * @returns {Call}
 */
function makeCall(func, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  return {
    func, parent, depth, from: 0, to: 0, value: 0, base: 0, isWaiting: true, cause: -1,
    children: null,
  };
}

/**
 * A difference is as wide as both sides together, so that what was removed still has a box.
 * @param {Call} call
 */
function widthOf(call) {
  return call.value + call.base;
}

class Tree {
  /**
   * @param {Samples} samples
   * @param {boolean} isInverted
   * @param {number} chosen The function at the root, whose callers or callees these are, or 0.
   */
  constructor(samples, isInverted, chosen) {
    this.samples = samples;
    this.isInverted = isInverted;
    this.chosen = chosen;
    this.groups = chosen ? [] : samples.groups;
    this.step = isInverted ? -1 : 1;

    // By sample, where in its path the root stands, and how many frames lie beyond.
    this.origin = new Int32Array(samples.profile.sampleCount);
    this.length = new Int32Array(samples.profile.sampleCount);
    this.order = samples.members.filter((sample) => this.place(sample));
    this.scratch = new Int32Array(this.order.length);
    this.keys = new Int32Array(this.order.length);
    /** @type {(Call | null)[]} */
    this.childByFunction = new Array(samples.profile.functions.length).fill(null);

    this.root = makeCall(chosen, null);
    for (const sample of this.order) this.add(this.root, sample);
  }

  /**
   * Under recursion, callees begin at the outermost call and callers at the innermost.
   * @param {number} sample
   * @returns {boolean} Whether it belongs in this tree.
   */
  place(sample) {
    const {paths: {sites, start}, siteFunction} = this.samples;
    let origin = this.isInverted ? start[sample + 1] : start[sample] - 1;
    let length = start[sample + 1] - start[sample];

    while (this.chosen && --length >= 0) {
      origin += this.step;
      if (siteFunction[sites[origin]] === this.chosen) break;
    }
    this.origin[sample] = origin;
    this.length[sample] = length;
    return length >= 0;
  }

  /**
   * A sample's site at a depth of this tree, or -1 if it does not reach that far.
   * @param {number} sample
   * @param {number} depth
   */
  siteAt(sample, depth) {
    const {samples, groups} = this;
    const distance = depth - groups.length;

    if (depth === 0 && !this.chosen) return -1;
    if (depth > 0 && distance <= 0) return groups[depth - 1][samples.profile.labelSet[sample]];
    if (distance <= this.length[sample]) {
      return samples.paths.sites[this.origin[sample] + distance * this.step];
    }
    return distance === this.length[sample] + 1 && !this.isInverted ? samples.stateOf(sample) : -1;
  }

  /**
   * @param {Call} call
   * @param {number} sample
   */
  add(call, sample) {
    const {samples} = this;
    const value = samples.profile.value[sample];

    if (samples.isBase(sample)) call.base += value * samples.baseScale;
    else call.value += value;
    if (call.isWaiting && samples.stateOf(sample) < 0) call.isWaiting = false;

    const cause = samples.causes[samples.profile.labelSet[sample]];
    call.cause = call.to === 0 || call.cause === cause ? cause : -1;
    call.to++;
  }

  /** @param {Call} call */
  childrenOf(call) {
    if (call.children) return call.children;

    const {order, keys, scratch, childByFunction, samples} = this;
    const {functions} = samples.profile;
    const ended = makeCall(0, call);
    /** @type {Call[]} */
    const children = [];

    childByFunction[0] = ended;
    for (let i = call.from; i < call.to; i++) {
      const site = this.siteAt(order[i], call.depth + 1);
      const func = keys[i] = site < 0 ? 0 : samples.siteFunction[site];
      let child = childByFunction[func];

      if (!child) children.push(child = childByFunction[func] = makeCall(func, call));
      this.add(child, order[i]);
    }

    /** @param {Call} child */
    const idleness = (child) => child.cause === samples.idleCause ? 1 : 0;
    children.sort((a, b) => idleness(a) - idleness(b) ||
      widthOf(b) - widthOf(a) || (functions[a.func].key < functions[b.func].key ? -1 : 1));
    let from = call.from;
    for (const child of [...children, ended]) {
      const count = child.to;
      child.from = child.to = from;
      from += count;
    }

    for (let i = call.from; i < call.to; i++) {
      scratch[(childByFunction[keys[i]] || ended).to++] = order[i];
    }
    order.set(scratch.subarray(call.from, call.to), call.from);
    for (const child of children) childByFunction[child.func] = null;
    return call.children = children;
  }

  /**
   * @param {Call | null} call
   * @returns {Scope} The samples under a call, or without one, all that are switched on.
   */
  scopeOf(call) {
    const {members, total} = this.samples;
    if (!call || !call.parent) return {members, total, zoom: null};
    return {members: this.order.subarray(call.from, call.to), total: call.value, zoom: call};
  }

  /**
   * The way from the root to a call, for the address.
   * @param {Call} call
   */
  pathTo(call) {
    const tokens = [];
    for (let link = call; link.parent; link = link.parent) {
      tokens.push(this.samples.profile.token(link.func));
    }
    return tokens.reverse().join('.');
  }

  /**
   * Follows such a way as far as this tree has it.
   * @param {string} path
   */
  follow(path) {
    let call = this.root;
    for (const token of path ? path.split('.') : []) {
      const child = this.childrenOf(call).find(({func}) =>
        this.samples.profile.token(func) === token);
      if (!child) break;
      call = child;
    }
    return call;
  }
}
