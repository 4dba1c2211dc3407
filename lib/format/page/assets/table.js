// The table of functions. A heading sorts it, and a row shows its function's callers and callees.

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {string} style With "wide", it shows only when the table has the page to itself.
 * @property {(func: number) => number | string} valueOf
 */

const ROWS_AT_A_TIME = 150;

/**
 * @param {Samples} samples
 * @param {FunctionCosts} costs
 * @returns {Column[]}
 */
function tableColumns({profile}, {self, total, baseSelf, baseTotal}) {
  /** @type {[string, string, string, Column['valueOf']][]} */
  const amounts = profile.data.base ? [
    ['base-self', 'Base self', 'wide', (func) => baseSelf[func]],
    ['self', 'Self', 'wide', (func) => self[func]],
    ['self-change', 'Δ self', 'change', (func) => changeOf(baseSelf[func], self[func])],
    ['base-total', 'Base total', 'wide', (func) => baseTotal[func]],
    ['total', 'Total', 'wide', (func) => total[func]],
    ['total-change', 'Δ total', 'change', (func) => changeOf(baseTotal[func], total[func])],
  ] : [
    ['self', 'Self', 'bar', (func) => self[func]],
    ['self-share', 'Self %', 'share wide', (func) => self[func]],
    ['total', 'Total', 'bar', (func) => total[func]],
    ['total-share', 'Total %', 'share wide', (func) => total[func]],
  ];

  return [
    {key: 'name', title: 'Function', style: 'words', valueOf: (func) => profile.shortName(func)},
    {key: 'file', title: 'File', style: 'words wide',
      valueOf: (func) => baseName(profile.functions[func].home)},
    ...amounts.map(([key, title, style, valueOf]) => ({key, title, style, valueOf})),
  ];
}

/**
 * @param {Samples} samples
 * @param {Scope} scope
 * @param {Column} column
 * @param {number} func
 */
function tableCell(samples, scope, {key, style, valueOf}, func) {
  const value = valueOf(func);
  const {name, kind, home, runtime} = samples.profile.functions[func];

  if (typeof value === 'string') {
    const hasSwatch = key === 'name' && !samples.coloursByCause;
    const mark = hasSwatch ? swatch(colourOfKind(kind, runtime)) : '';
    const words = make('td', style, mark, value);
    words.title = key === 'name' ? name : home;
    return words;
  }
  if (style === 'change') {
    return make('td', classOfChange(value), formatChange(value, samples.unit));
  }

  const share = formatShare(value, scope.total);
  const cell =
    make('td', style, style.includes('share') ? share : formatAmount(value, samples.unit));
  cell.style.setProperty('--share', share);
  if (style === 'bar') cell.title = share;
  return cell;
}

class FunctionTable {
  /** @param {Address} address */
  constructor(address) {
    this.address = address;
    this.rowLimit = ROWS_AT_A_TIME;

    element('more').addEventListener('click', () => {
      this.rowLimit *= 3;
      address.announce();
    });
    element('unzoom').addEventListener('click', () => address.change({zoom: ''}));
  }

  /**
   * Says what the rows count, whenever the graph shows less than the whole profile.
   * @param {Tree} tree
   * @param {Scope} scope
   */
  showScope({samples, chosen}, {zoom, total}) {
    const place = zoom ? `Only ${samples.profile.shortName(zoom.func)}` : 'Whole profile';

    element('scope').hidden = !zoom && !chosen;
    element('unzoom').hidden = !zoom;
    fill('scope-name', [place]);
    fill('scope-total', [`: ${formatAmount(total, samples.unit)}`]);
  }

  /**
   * @param {Samples} samples
   * @param {Scope} scope
   * @param {FunctionCosts} costs
   * @param {Uint8Array | null} matches
   */
  show(samples, scope, costs, matches) {
    const {profile} = samples;
    const columns = tableColumns(samples, costs);
    const sort = this.address.get('sort', profile.data.base ? '-self-change' : '-self');
    const direction = sort.startsWith('-') ? -1 : 1;
    const sorted = columns.find(({key}) => key === sort.replace(/^-/, '')) || columns[2];

    const rows = profile.functions.map((_, func) => func)
      .filter((func) =>
        costs.total[func] + costs.baseTotal[func] > 0 && (!matches || matches[func]))
      .map((func) => ({func, value: sorted.valueOf(func)}))
      .sort((a, b) => a.value === b.value ? costs.total[b.func] - costs.total[a.func] :
        a.value < b.value ? -direction : direction);

    const hadFocus = element('columns').contains(document.activeElement);
    const headings =
      columns.map((column) => this.heading(column, column === sorted ? direction : 0));
    fill('columns', headings);
    if (hadFocus) headings[columns.indexOf(sorted)].querySelectorAll('button')[0].focus();

    fill('rows',
      rows.slice(0, this.rowLimit).map(({func}) => this.row(samples, scope, columns, func)));
    fill('more', [`Show more of ${rows.length.toLocaleString('en-US')} functions`]);
    element('more').hidden = rows.length <= this.rowLimit;
  }

  /**
   * @param {Column} column
   * @param {number} direction 0 unless the table is sorted by it.
   */
  heading({key, title, style}, direction) {
    const button = make('button', '', title);
    const heading = make('th', style, button);
    const descends = direction ? direction > 0 : !style.includes('words');

    if (direction) heading.setAttribute('aria-sort', direction > 0 ? 'ascending' : 'descending');
    button.onclick = () => this.address.change({sort: descends ? `-${key}` : key}, false);
    return heading;
  }

  /**
   * @param {Samples} samples
   * @param {Scope} scope
   * @param {Column[]} columns
   * @param {number} func
   */
  row(samples, scope, columns, func) {
    const row = make('tr', '', ...columns.map((column) => tableCell(samples, scope, column, func)));
    const token = samples.profile.token(func);

    row.tabIndex = 0;
    row.dataset.token = token;
    row.onclick = () => this.address.change({
      function: token === this.address.get('function') ? '' : token,
      layout: 'both', zoom: '', callers: '',
    });
    row.onkeydown = (event) => {
      const next = {ArrowDown: row.nextSibling, ArrowUp: row.previousSibling}[event.key];

      if (event.key === 'Enter') row.click();
      if (!(next instanceof HTMLElement)) return;
      next.focus();
      event.preventDefault();
    };
    return row;
  }

  markChosen() {
    for (const row of element('rows').querySelectorAll('tr')) {
      row.setAttribute('aria-current', `${row.dataset.token === this.address.get('function')}`);
    }
  }
}
