// What the page knows about waits beyond their labels: which are idle, and each thread's pool.

const IDLE = 'waiting for work';
// No label of the user's can have this key.
const POOL_KEY = 'thread pool';

/**
 * Gives every wait a `cause`: its state if it has none, as in an older profile, and IDLE if it is
 * waiting for work. Gives every thread its pool.
 * @param {Profile} profile
 * @param {Uint8Array} isIdle By sample.
 */
function addWaitLabels(profile, isIdle) {
  const {labels, labelSet} = profile;
  const pools = new Map(profile.data.pools);
  const [causes, states, threads] =
    ['cause', 'state', 'thread'].map((key) => profile.labelValues(key));
  // By label set and whether it is idle, the set that replaces it.
  const replacements = new Int32Array(2 * labels.length);

  /** @type {(parent: number, key: string, value: string) => number} */
  const add = (parent, key, value) => value ? labels.push({parent, key, value}) - 1 : parent;

  for (let sample = 0; sample < profile.sampleCount; sample++) {
    const set = labelSet[sample];
    const index = 2 * set + isIdle[sample];
    const cause = isIdle[sample] ? IDLE : causes[set] ? '' : states[set];

    if (!replacements[index]) {
      const pool = pools.size > 0 ? pools.get(threads[set]) || threads[set] : '';
      replacements[index] = add(add(set, 'cause', cause), POOL_KEY, pool);
    }
    labelSet[sample] = replacements[index];
  }
}

/**
 * By label set, its cause's place in the profile's list of them, or -1.
 * @param {Profile} profile
 */
function causeNumbers(profile) {
  const numbers = new Map(profile.data.causes.map(({name}, number) => [name, number + 1]));
  return Int32Array.from(profile.labelValues('cause'), (cause) => (numbers.get(cause) || 0) - 1);
}
