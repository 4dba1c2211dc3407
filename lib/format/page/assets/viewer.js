// Shows a profile as the address says. Each change of the address redoes only what depends on it.

const CRUMB_LIMIT = 5;
const NO_GROUPS = '-';

/**
 * As in editors, case matters only once the user types a capital.
 * @param {Profile} profile
 * @param {string} text
 */
function findMatches(profile, text) {
  try {
    const pattern = new RegExp(text, /[A-Z]/.test(text.replace(/\\./g, '')) ? '' : 'i');
    return Uint8Array.from(profile.functions, ({name}, func) =>
      func > 0 && (pattern.test(name) || pattern.test(profile.shortName(func))) ? 1 : 0);
  } catch (error) {
    return null;
  }
}

/**
 * A label that only some sources have would keep apart the paths that they share.
 * @param {Profile} profile
 */
function chooseGroups(profile) {
  const sources = new Set(profile.stream);
  const [cause, service, thread, comm] = ['cause', 'service', 'thread', 'comm'].map((key) => {
    const values = profile.labelValues(key);
    const labelled = profile.stream.filter((_, sample) => values[profile.labelSet[sample]]);
    return new Set(labelled).size === sources.size;
  });

  const isWaiting = profile.streams.some((stream) => stream.isWaiting);
  const threadKey = profile.labelKeys.includes(POOL_KEY) ? POOL_KEY : 'thread';
  const keys = [cause && 'cause', service && 'service', thread && threadKey].filter(Boolean);
  if (isWaiting && (cause || (service && thread))) return keys.join(',');
  return comm ? 'comm' : NO_GROUPS;
}

/**
 * Links may say 1 and 0, as the daemon's `normalize` may.
 * @param {Address} address
 * @param {string} usual
 */
function scalingIn(address, usual) {
  const names = new Map([['1', 'total'], ['0', 'none']]);
  const name = names.get(address.get('normalize')) || address.get('normalize');
  return ['rate', 'total', 'none'].includes(name) ? name : usual;
}

/**
 * Links may also name a view as a switch, as in python=1.
 * @param {Address} address
 * @param {FrameView[]} views Those that are offered.
 */
function viewIn(address, views) {
  const name = address.get('frames');
  if (name === 'managed') return views[0] || null;
  return views.find((view) => name ? view.name === name : address.isOn(view.name)) || null;
}

/** What has been worked out for one profile. */
class Workings {
  /** @param {PageData} data */
  constructor(data) {
    this.profile = new Profile(data);
    this.views = this.profile.offeredViews();
    this.usualGroups = chooseGroups(this.profile);
    /** @type {Memo<Paths>} */
    this.paths = new Memo();
    /** @type {Memo<Samples>} */
    this.samples = new Memo();
    /** @type {Memo<FunctionCosts>} */
    this.costs = new Memo();
    /** @type {Memo<Uint8Array | null>} */
    this.matches = new Memo();
    /** @type {Memo<void>} */
    this.matched = new Memo();
    /** @type {Memo<Tree[]>} */
    this.trees = new Memo();
    /** @type {Memo<void>} */
    this.table = new Memo();
  }
}

class Viewer {
  /** @param {Address} address */
  constructor(address) {
    this.address = address;
    this.graph = new Graph('graph', 'zoom', false);
    this.callers = new Graph('callers', 'callers', true);
    this.table = new FunctionTable(address);
    this.tooltip = new Tooltip();
    /** @type {Workings | null} */
    this.workings = null;

    address.listeners.push(() => this.render());
    connectControls(this);
  }

  /** @param {PageData | null} data */
  load(data) {
    this.workings = data && new Workings(data);
    this.render();
  }

  /** @param {Workings} workings */
  readChoice({profile, views, usualGroups}) {
    const {address} = this;
    const off = address.get('off').split('.');
    const first = profile.streams.find((_, stream) => !off.includes(`${stream}`));

    return {
      isOn: profile.streams.map((other, stream) =>
        first !== undefined && !off.includes(`${stream}`) && canBeAdded(first, other)),
      groups: address.get('group', usualGroups).split(',')
        .filter((key) => profile.labelKeys.includes(key)),
      showsKernel: address.isOn('kernel', profile.data.showsKernelThreads),
      showsIdle: address.isOn('idle', true),
      scaling: scalingIn(address, profile.data.scaling),
      view: viewIn(address, views),
    };
  }

  render() {
    const {workings, address} = this;
    showTheme(address);
    this.tooltip.hide();
    if (!workings) return;

    const {profile} = workings;
    const choice = this.readChoice(workings);
    const key = JSON.stringify(choice);
    const paths = workings.paths.get(JSON.stringify(choice.view), () =>
      spellPaths(profile, choice.view));
    const samples = workings.samples.get(key, () => new Samples(profile, paths, choice));
    const search = address.get('search');
    const matches = workings.matches.get(key + search, () =>
      search ? findMatches(profile, search) : null);

    showBanner(samples, choice, address);
    showLegend(samples);
    const layout = showControls(address, samples, choice, workings);
    const tree = this.showGraphs(workings, samples, key, matches);

    // Beside callers and callees the table stays whole, since it leads to other functions' too.
    const scope = tree.scopeOf(tree.chosen ? null : this.graph.focus);
    const scopeKey = JSON.stringify([key, tree.chosen > 0,
      scope.zoom && [tree.isInverted, tree.pathTo(scope.zoom)]]);
    workings.matched.get(scopeKey + search, () => this.showMatched(tree, scope, matches));

    if (layout !== 'graph') {
      const tableKey =
        JSON.stringify([scopeKey, search, address.get('sort'), this.table.rowLimit, isDark()]);
      const costs = workings.costs.get(scopeKey, () => samples.costsByFunction(scope));
      workings.table.get(tableKey, () => this.table.show(samples, scope, costs, matches));
      this.table.showScope(tree, scope);
      this.table.markChosen();
    }

    element('empty').hidden = samples.total + samples.baseTotal > 0;
    fill('empty', [profile.sampleCount > 0 ? 'The buttons above hide all of this profile.' :
      'No samples. Nothing that matches the request was recorded in this time.' +
      (profile.streams.some(({type}) => needsHeapShim(type)) ? ` ${HEAP_ADVICE}` : '')]);
  }

  /**
   * @param {Tree} tree
   * @param {Scope} scope
   * @param {Uint8Array | null} matches
   */
  showMatched({samples, chosen}, scope, matches) {
    element('matched').classList.toggle('invalid', !matches);
    if (!matches) {
      fill('matched', [this.address.get('search') ? 'Not a valid regular expression' : '']);
      return;
    }

    const value = samples.matchedValue(matches, scope);
    const place = scope.zoom ? ' of this zoom' : chosen ? ' of the whole profile' : '';
    const share = formatShare(value, scope.total);
    fill('matched', [`Matched ${formatAmount(value, samples.unit)} (${share})${place}`]);
  }

  /**
   * @param {Workings} workings
   * @param {Samples} samples
   * @param {string} key
   * @param {Uint8Array | null} matches
   */
  showGraphs({profile, trees}, samples, key, matches) {
    const {address} = this;
    const token = address.get('function');
    const [tree, callers] = trees.get(`${key}${token} ${address.isOn('invert')}`, () => {
      const chosen =
        token ? profile.functions.findIndex((_, func) => profile.token(func) === token) : 0;
      const callees = chosen > 0 ? new Tree(samples, false, chosen) : null;

      if (callees && callees.order.length > 0) return [callees, new Tree(samples, true, chosen)];
      return [new Tree(samples, address.isOn('invert'), 0)];
    });

    element('callers-pane').hidden = element('divider').hidden = !callers;
    typed('invert', HTMLButtonElement).disabled = Boolean(callers);
    fill('chosen', [`${profile.shortName(tree.chosen)}: ${samples.describe(tree.root.value)}`]);
    if (callers) this.callers.show(callers, callers.follow(address.get('callers')), matches);
    this.graph.show(tree, tree.follow(address.get('zoom')), matches);
    this.showTrail(tree, this.graph.focus);
    this.describe(tree, this.graph.focus);
    return tree;
  }

  /**
   * @param {Tree} tree
   * @param {Call} focus
   */
  showTrail(tree, focus) {
    const {profile} = tree.samples;
    /** @type {(string | Node)[]} */
    const parts = [];

    for (let call = /** @type {Call | null} */ (focus); call; call = call.parent) {
      const target = call;
      const distance = focus.depth - call.depth;
      if (call.parent && distance === CRUMB_LIMIT) parts.unshift('›\u00a0…\u00a0');
      if (call.parent && distance >= CRUMB_LIMIT) continue;

      const crumb = make('button', '', profile.shortName(call.func));
      crumb.title = profile.functions[call.func].name;
      crumb.onclick = () => this.zoom(this.graph, target);
      parts.unshift(call.parent ? '›' : '', crumb);
    }

    fill('crumbs', parts);
    fill('relatives', [tree.chosen ? 'Back to the whole graph' : 'Callers and callees']);
    element('relatives').hidden = !tree.chosen && !isCode(profile, focus);
  }

  /**
   * @param {Tree} tree
   * @param {Call} call
   */
  describe({samples}, call) {
    const change = samples.profile.data.base ? `, ${describeChange(samples, call)}` : '';
    fill('focus',
      [samples.profile.shortName(call.func), `: ${samples.describe(call.value)}`, change]);
    element('focus').dataset.value = `${call.value}`;
  }

  /**
   * @param {Graph} graph
   * @param {Call} call
   */
  zoom({tree, zoomKey}, call) {
    if (tree) this.address.change({[zoomKey]: tree.pathTo(call)});
  }

  /** @param {Call | null} call Whose callers and callees to show, or null for the whole graph. */
  choose(call) {
    const profile = this.workings && this.workings.profile;
    if (!profile || (call && !isCode(profile, call))) return;
    this.address.change({function: call ? profile.token(call.func) : '', zoom: '', callers: ''});
  }
}

/**
 * @param {Profile} profile
 * @param {Call} call
 */
function isCode(profile, call) {
  return !['group', 'waiting'].includes(profile.functions[call.func].kind);
}
