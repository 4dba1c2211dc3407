// The samples that are being shown, each with its stack spelled out. Every tree, the table and the
// search are different ways of reading these arrays.

/**
 * @typedef {object} Paths
 * @property {Int32Array} sites Every sample's stack, root first.
 * @property {Int32Array} start By sample, where it starts. It ends where the next starts.
 *
 * @typedef {object} Choice
 * @property {boolean[]} isOn By stream.
 * @property {string[]} groups Label keys, the outermost first.
 * @property {boolean} showsKernel
 * @property {boolean} showsIdle
 * @property {string} scaling
 * @property {FrameView | null} view Null for all frames.
 *
 * @typedef {object} FunctionCosts By function. A total counts a stack once, however it recurses.
 * @property {Float64Array} self
 * @property {Float64Array} total
 * @property {Float64Array} baseSelf
 * @property {Float64Array} baseTotal
 *
 * @typedef {object} Scope The samples that the table and the search count.
 * @property {Int32Array} members
 * @property {number} total
 * @property {Call | null} zoom The frame that they lie under, unless they are all of them.
 */

const LOSS_MARKER = /^\[(lost|truncated): /;

/**
 * The sites of the frames that are kept, end to end, and how many each stack then has.
 * @param {Profile} profile
 * @param {(frame: number) => boolean} isKept
 */
function keepFrames({frames: allFrames, stackParent, stackFrame}, isKept) {
  const frames = allFrames.map((sites, frame) => isKept(frame) ? sites : []);
  const frameStart = new Int32Array(frames.length + 1);
  frames.forEach((sites, frame) => {
    frameStart[frame + 1] = frameStart[frame] + sites.length;
  });

  const depth = new Int32Array(stackParent.length);
  for (let stack = 1; stack < depth.length; stack++) {
    const frame = stackFrame[stack];
    depth[stack] = depth[stackParent[stack]] + frameStart[frame + 1] - frameStart[frame];
  }
  return {frameSites: Int32Array.from(frames.flat()), frameStart, depth};
}

/**
 * view.c has decided which frames and which markers of losses each view keeps.
 * @param {Profile} profile
 * @param {FrameView | null} view
 * @returns {Paths}
 */
function spellPaths(profile, view) {
  const {stackParent, stackFrame, sampleCount, frameViews, lossViews} = profile;
  const bare = profile.addSite(view ? view.bareMarker : '[no stack]', 'marker');
  const bit = view ? view.bit : 0;

  /** @param {number} frame */
  const isKept = (frame) => !view || (frameViews[frame] & bit) > 0;
  /** @param {number} site */
  const marksLoss = (site) => LOSS_MARKER.test(profile.functions[profile.sites[site].func].name);
  const plain = keepFrames(profile, isKept);
  const marked = !view ? plain :
    keepFrames(profile, (frame) => isKept(frame) || profile.frames[frame].some(marksLoss));

  const start = new Int32Array(sampleCount + 1);
  for (let sample = 0; sample < sampleCount; sample++) {
    const {depth} = lossViews[sample] & bit ? marked : plain;
    start[sample + 1] = start[sample] + (depth[profile.stack[sample]] || 1);
  }

  const sites = new Int32Array(start[sampleCount]).fill(bare);
  for (let sample = 0; sample < sampleCount; sample++) {
    const {frameSites, frameStart} = lossViews[sample] & bit ? marked : plain;
    let place = start[sample + 1];
    for (let stack = profile.stack[sample]; stack; stack = stackParent[stack]) {
      const frame = stackFrame[stack];
      for (let i = frameStart[frame]; i < frameStart[frame + 1]; i++) {
        sites[--place] = frameSites[i];
      }
    }
  }
  return {sites, start};
}

/**
 * By label set, the site that stands for its value of a key.
 * @param {Profile} profile
 * @param {string} key
 * @param {(value: string) => number} addSite
 */
function sitesForLabel(profile, key, addSite) {
  /** @type {Map<string, number>} */
  const sites = new Map();

  return Int32Array.from(profile.labelValues(key), (value) => {
    if (!sites.has(value)) sites.set(value, addSite(value));
    return sites.get(value) || 0;
  });
}

/**
 * What the base is multiplied by, or 0 if it is not to be scaled or cannot be.
 * @param {Samples} samples
 * @param {string} scaling
 */
function scaleOfBase({profile: {data}, total, baseTotal, isLevel}, scaling) {
  if (!data.base || scaling === 'none' || (scaling === 'rate' && isLevel)) return 0;

  const [wanted, present] =
    scaling === 'rate' ? [data.current.coveredTime, data.base.coveredTime] : [total, baseTotal];
  return present > 0 ? wanted / present : 0;
}

class Samples {
  /**
   * @param {Profile} profile
   * @param {Paths} paths
   * @param {Choice} choice
   */
  constructor(profile, paths, choice) {
    this.profile = profile;
    this.paths = paths;
    this.isOn = choice.isOn;
    const first = profile.streams[Math.max(choice.isOn.indexOf(true), 0)];
    this.type = first.type;
    this.unit = first.unit;
    this.isLevel = first.isLevel;

    // By stream, whether it is on or not.
    this.streamTotals = new Float64Array(2 * profile.streams.length);
    this.kernelTotal = 0;
    this.idleTotal = 0;
    this.total = 0;
    this.baseTotal = 0;
    this.causes = causeNumbers(profile);
    this.idleCause = profile.data.causes.findIndex(({name}) => name === IDLE);
    /** @type {Set<number>} The causes of the members. */
    this.shownCauses = new Set();
    this.members = this.choose(choice);
    this.coloursByCause = choice.groups.includes('cause') && !profile.data.base &&
      profile.streams.some((stream) => stream.isWaiting);

    const scale = scaleOfBase(this, choice.scaling);
    this.scaling = scale ? choice.scaling : 'none';
    this.baseScale = scale || 1;
    this.baseTotal *= this.baseScale;

    this.groups = choice.groups.map((key) => sitesForLabel(profile, key, (value) => {
      const name = /^(cause|comm|service|thread( pool)?)$/.test(key) ? value : `${key} ${value}`;
      return profile.addSite(value ? name : `[no ${key}]`, 'group', key);
    }));
    this.states = sitesForLabel(profile, 'cause', (cause) =>
      cause === 'running' ? -1 : profile.addSite(`[${cause || 'waiting'}]`, 'waiting'));

    // Another tool's wall time has no states, and much of it is not waiting.
    this.endsInState = [...profile.streams, ...profile.streams].map(({isWaiting, type}) =>
      isWaiting && type !== 'wakeup' && (type !== 'wall' || profile.labelKeys.includes('state')));
    this.siteFunction = Int32Array.from(profile.sites, (site) => site.func);
  }

  /** @param {Choice} choice */
  choose({showsKernel, showsIdle}) {
    const {profile} = this;
    const isKernel = profile.labelValues('service').map((service) => service === 'kernel');
    const members = new Int32Array(profile.sampleCount);
    let count = 0;

    for (let sample = 0; sample < profile.sampleCount; sample++) {
      const own = profile.stream[sample] % profile.streams.length;
      const value = profile.value[sample];
      const cause = this.causes[profile.labelSet[sample]];
      const isInKernel = profile.streams[own].isWaiting && isKernel[profile.labelSet[sample]];
      const counts = this.isOn[own] && !this.isBase(sample);

      if (isInKernel && counts) this.kernelTotal += value;
      if (isInKernel && !showsKernel) continue;
      if (cause === this.idleCause && counts) this.idleTotal += value;
      if (cause === this.idleCause && !showsIdle) continue;
      this.streamTotals[profile.stream[sample]] += value;
      if (!this.isOn[own]) continue;

      members[count++] = sample;
      this.shownCauses.add(cause);
      if (this.isBase(sample)) this.baseTotal += value;
      else this.total += value;
    }
    return members.slice(0, count);
  }

  /** @param {number} sample */
  isBase(sample) {
    return this.profile.stream[sample] >= this.profile.streams.length;
  }

  /**
   * The site that says why a sample was waiting, or -1 if it was not.
   * @param {number} sample
   */
  stateOf(sample) {
    const {stream, labelSet} = this.profile;
    return this.endsInState[stream[sample]] ? this.states[labelSet[sample]] : -1;
  }

  /** @param {number} value */
  describe(value) {
    return `${formatAmount(value, this.unit)} (${formatShare(value, this.total)})`;
  }

  /**
   * The value of the samples that have a matching frame anywhere.
   * @param {Uint8Array} matches By function.
   * @param {Scope} scope
   */
  matchedValue(matches, {members}) {
    const {sites, start} = this.paths;
    const siteMatches = this.siteFunction.map((func) => matches[func]);
    let matched = 0;

    for (const sample of members) {
      const labelSet = this.profile.labelSet[sample];
      const state = this.stateOf(sample);
      let isMatch = (state >= 0 && siteMatches[state] > 0) ||
        this.groups.some((group) => siteMatches[group[labelSet]]);

      for (let i = start[sample]; !isMatch && i < start[sample + 1]; i++) {
        isMatch = siteMatches[sites[i]] > 0;
      }
      if (isMatch && !this.isBase(sample)) matched += this.profile.value[sample];
    }
    return matched;
  }

  /**
   * @param {Scope} scope
   * @returns {FunctionCosts}
   */
  costsByFunction({members}) {
    const {sites, start} = this.paths;
    const count = this.profile.functions.length;
    const [self, total, baseSelf, baseTotal] = [0, 0, 0, 0].map(() => new Float64Array(count));
    const lastSeenIn = new Int32Array(count).fill(-1);

    for (const sample of members) {
      const isBase = this.isBase(sample);
      const value = this.profile.value[sample] * (isBase ? this.baseScale : 1);
      const totals = isBase ? baseTotal : total;

      for (let i = start[sample]; i < start[sample + 1]; i++) {
        const func = this.siteFunction[sites[i]];
        if (lastSeenIn[func] !== sample) totals[func] += value;
        lastSeenIn[func] = sample;
      }

      // The view may hide the blamed function. Waiting for work is no function's self time.
      const blamed = this.profile.blamed[sample];
      const innermost = this.siteFunction[sites[start[sample + 1] - 1]];
      if (this.causes[this.profile.labelSet[sample]] === this.idleCause) continue;
      (isBase ? baseSelf : self)[lastSeenIn[blamed] === sample ? blamed : innermost] += value;
    }
    return {self, total, baseSelf, baseTotal};
  }
}
