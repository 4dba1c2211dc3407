// The toolbar, the pointer and the keys. Each only changes the address.

const LAYOUTS = ['graph', 'both', 'table'];
const NARROWEST_FOR_BOTH = 1100;
const SYSTEM_DARK = matchMedia('(prefers-color-scheme: dark)');

/** @param {Address} address */
function showTheme(address) {
  document.documentElement.dataset.theme =
    address.get('theme', SYSTEM_DARK.matches ? 'dark' : 'light');
}

/** @param {Address} address */
function layoutOf(address) {
  const usual = innerWidth >= NARROWEST_FOR_BOTH ? 'both' : 'graph';
  return LAYOUTS.includes(address.get('layout')) ? address.get('layout') : usual;
}

/**
 * @param {string} id
 * @param {boolean} isOn
 * @param {boolean} applies
 */
function showSwitch(id, isOn, applies) {
  element(id).setAttribute('aria-pressed', `${isOn}`);
  element(id).hidden = !applies;
}

/** @param {Element} button */
function isPressed(button) {
  return button.getAttribute('aria-pressed') === 'true';
}

/** @param {Samples} samples */
function showScaling({profile: {data}, scaling, isLevel}) {
  element('scaling').hidden = !data.base;
  for (const button of element('scaling').querySelectorAll('button')) {
    button.setAttribute('aria-pressed', `${button.value === scaling}`);
  }
  typed('by-rate', HTMLButtonElement).disabled =
    isLevel || !data.base || !data.base.coveredTime || !data.current.coveredTime;
}

/**
 * One runtime has a plain switch. Several have a row of them, of which at most one is on.
 * @param {Address} address
 * @param {FrameView[]} views
 * @param {FrameView | null} chosen
 */
function showViews(address, views, chosen) {
  const row = element('frames');
  const names = views.map((view) => view.name).join();

  // A button that is made again loses the keyboard's focus.
  if (row.dataset.names !== names) {
    fill('frames', views.map(({name, language, module}, index) => {
      const button = make('button', '', index === 0 ? `${language} only` : language);
      button.id = name;
      button.title = `Show only the frames of ${module ? language : 'language runtimes'} (p)`;
      button.onclick = () => chooseView(address, isPressed(button) ? 'all' : name);
      return button;
    }));
  }

  row.dataset.names = names;
  row.className = views.length > 1 ? 'segments' : '';
  row.hidden = views.length === 0;
  for (const view of views) {
    element(view.name).classList.toggle('switch', views.length === 1);
    showSwitch(view.name, view === chosen, true);
  }
}

/**
 * @param {Address} address
 * @param {string} name
 */
function chooseView(address, name) {
  address.change({frames: name, zoom: '', callers: ''});
}

/** @param {Address} address */
function chooseNextView(address) {
  const buttons = [...element('frames').children];
  const next = buttons[buttons.findIndex(isPressed) + 1];
  if (buttons.length > 0) chooseView(address, next ? next.id : 'all');
}

/**
 * @param {Address} address
 * @param {Samples} samples
 * @param {Choice} choice
 * @param {Workings} workings
 * @returns {string} The layout.
 */
function showControls(address, samples, choice, {views, usualGroups}) {
  const {profile, kernelTotal, idleTotal} = samples;
  const layout = layoutOf(address);
  document.querySelectorAll('main')[0].dataset.layout = layout;
  for (const button of element('layout').querySelectorAll('button')) {
    button.setAttribute('aria-pressed', `${button.value === layout}`);
  }

  showSwitch('invert', address.isOn('invert'), true);
  showViews(address, views, choice.view);
  showSwitch('kernel', choice.showsKernel, kernelTotal > 0);
  showSwitch('idle', choice.showsIdle, idleTotal > 0);
  showScaling(samples);

  const group = typed('group', HTMLSelectElement);
  const chosen = choice.groups.join(',') || NO_GROUPS;
  const pairs = [usualGroups, 'service,thread', 'cause,by', 'comm,pid'].filter((pair) =>
    pair.split(',').every((key) => profile.labelKeys.includes(key)));
  fillOptions('group', new Map([NO_GROUPS, ...pairs, ...profile.labelKeys, chosen].map((keys) =>
    [keys, keys === NO_GROUPS ? 'nothing' : keys.replace(/,/g, ', ')])));
  group.value = chosen;
  if (group.parentElement) group.parentElement.hidden = profile.labelKeys.length === 0;

  const search = typed('search', HTMLInputElement);
  if (search.value !== address.get('search')) search.value = address.get('search');
  return layout;
}

/**
 * @param {Viewer} viewer
 * @param {Graph} graph
 */
function connectGraph(viewer, graph) {
  const {canvas} = graph;

  canvas.addEventListener('mousemove', (event) => {
    const call = graph.callAt(event);
    canvas.style.cursor = call ? 'pointer' : '';
    if (call && graph.tree) viewer.tooltip.show(graph.tree, call, event.clientX, event.clientY);
    else viewer.tooltip.hide();
  });
  canvas.addEventListener('mouseleave', () => viewer.tooltip.hide());
  graph.pane.addEventListener('wheel', () => viewer.tooltip.hide(), {passive: true});
  canvas.addEventListener('click', (event) => {
    const call = graph.callAt(event);
    graph.cursor = null;
    if (call && event.shiftKey) viewer.choose(call);
    else if (call) viewer.zoom(graph, call);
  });
}

/**
 * @param {Viewer} viewer
 * @param {Graph} graph
 * @param {string} key
 */
function moveByKey(viewer, graph, key) {
  if (!graph.tree || graph.pane.clientWidth === 0) return;

  const call = graph.moveCursor(key);
  const box = graph.boxOf(call);
  const {left, top} = graph.pane.getBoundingClientRect();
  graph.canvas.focus({preventScroll: true});
  viewer.describe(graph.tree, call);
  if (box) viewer.tooltip.show(graph.tree, call, left + box.x, top + graph.topOf(call.depth) + 8);
}

/**
 * @param {Viewer} viewer
 * @param {KeyboardEvent} event
 * @returns {(() => void) | undefined}
 */
function actionOfKey(viewer, {key, target}) {
  const {address} = viewer;
  const graph = target === viewer.callers.canvas ? viewer.callers : viewer.graph;
  const isOnGraph = target === graph.canvas || target === document.body;
  const isZoomed = address.get('zoom') || address.get('callers');
  const isInTable = target instanceof Node && element('functions').contains(target);

  if (key.startsWith('Arrow')) return isInTable ? undefined : () => moveByKey(viewer, graph, key);
  if (key === 'Enter' && isOnGraph) return () => viewer.zoom(graph, graph.cursor || graph.focus);
  return {
    'Backspace': () => viewer.zoom(graph, graph.focus.parent || graph.focus),
    'Escape': () => isZoomed ? address.change({zoom: '', callers: ''}) : viewer.choose(null),
    '/': () => element('search').focus(),
    '?': () => element('help').click(),
    'c': () => viewer.choose(viewer.tooltip.call || graph.cursor || graph.focus),
    'i': () => element('invert').click(),
    'p': () => chooseNextView(address),
    't': () => address.change({layout: LAYOUTS[(LAYOUTS.indexOf(layoutOf(address)) + 1) % 3]}),
  }[key];
}

/** @param {Viewer} viewer */
function connectKeys(viewer) {
  addEventListener('keydown', (event) => {
    const {target} = event;
    const isTyping = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
    const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented;

    if (target === element('search') && (event.key === 'Enter' || event.key === 'Escape')) {
      if (event.key === 'Escape') viewer.address.change({search: ''}, false);
      viewer.graph.canvas.focus({preventScroll: true});
    }
    if (isTyping || isTaken || element('keys').hasAttribute('open')) return;

    const action = actionOfKey(viewer, event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

/** @param {Viewer} viewer */
function connectControls(viewer) {
  const {address} = viewer;
  const search = typed('search', HTMLInputElement);
  const group = typed('group', HTMLSelectElement);

  for (const button of element('layout').querySelectorAll('button')) {
    button.onclick = () => address.change({layout: button.value});
  }
  for (const button of element('scaling').querySelectorAll('button')) {
    button.onclick = () => address.change({normalize: button.value});
  }
  for (const id of ['invert', 'kernel', 'idle']) {
    element(id).onclick = () => address.change({
      [id]: isPressed(element(id)) ? '0' : '1',
      ...(id === 'invert' ? {zoom: '', callers: ''} : {}),
    });
  }

  search.oninput = () => address.change({search: search.value}, false);
  group.onchange = () => address.change({group: group.value, zoom: ''});
  element('theme').onclick = () => address.change({theme: isDark() ? 'light' : 'dark'}, false);
  element('help').onclick = () => typed('keys', HTMLDialogElement).showModal();
  element('relatives').onclick = () =>
    viewer.choose(element('divider').hidden ? viewer.graph.focus : null);
  SYSTEM_DARK.addEventListener('change', () => address.announce());

  connectGraph(viewer, viewer.graph);
  connectGraph(viewer, viewer.callers);
  connectKeys(viewer);
}
