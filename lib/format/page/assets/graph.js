// Lays a tree out in rows of boxes, and draws the rows that are in view.

/** @typedef {{call: Call, x: number, width: number}} Box */

const ROW_HEIGHT = 20;
const NARROWEST_BOX = 0.5;
const NARROWEST_LABEL = 30;
const LABEL_PADDING = 4;

// Past this many boxes, further rows are laid out only as they are scrolled to.
const BOX_BUDGET = 60000;
const ROWS_AHEAD = 40;

class Graph {
  /**
   * @param {string} id
   * @param {string} zoomKey Where the address keeps its zoom.
   * @param {boolean} growsUp
   */
  constructor(id, zoomKey, growsUp) {
    this.canvas = typed(id, HTMLCanvasElement);
    this.pane = element(`${id}-pane`);
    this.extent = /** @type {HTMLElement} */ (this.canvas.parentElement);
    this.zoomKey = zoomKey;
    this.growsUp = growsUp;

    /** @type {Tree | null} */
    this.tree = null;
    this.focus = makeCall(0, null);
    /** @type {Call | null} The keyboard's place. */
    this.cursor = null;
    /** @type {Uint8Array | null} By function, while there is a search. */
    this.matches = null;
    /** @type {Box[][]} */
    this.rows = [];

    this.pane.addEventListener('scroll', () => this.draw());
    new ResizeObserver(() => this.layOut()).observe(this.pane);
  }

  /**
   * @param {Tree} tree
   * @param {Call} focus
   * @param {Uint8Array | null} matches
   */
  show(tree, focus, matches) {
    const isNew = tree !== this.tree;
    const hasMoved = isNew || focus !== this.focus;

    this.tree = tree;
    this.focus = focus;
    this.matches = matches;
    if (!hasMoved) return this.draw();

    this.cursor = this.cursor && !isNew ? focus : null;
    this.layOut();
    if (isNew) this.scrollTo(0);

    // What lies beyond the frame is what the zoom was for.
    this.reveal(focus.depth, this.pane.clientHeight / 2);
  }

  // How far the view is from the root's edge, whichever way the graph grows.
  scrolled() {
    const {scrollTop, scrollHeight, clientHeight} = this.pane;
    return this.growsUp ? scrollHeight - clientHeight - scrollTop : scrollTop;
  }

  /** @param {number} distance */
  scrollTo(distance) {
    const {scrollHeight, clientHeight} = this.pane;
    this.pane.scrollTop = this.growsUp ? scrollHeight - clientHeight - distance : distance;
  }

  /**
   * @param {number} depth
   * @param {number} room How much must be in view from that row on.
   */
  reveal(depth, room) {
    const place = depth * ROW_HEIGHT - this.scrolled();

    if (place < 0 || place + room > this.pane.clientHeight) {
      this.scrollTo((depth - 2) * ROW_HEIGHT);
    }
    this.draw();
  }

  layOut() {
    const width = this.pane.clientWidth;

    this.rows = [];
    for (let call = /** @type {Call | null} */ (this.focus); call; call = call.parent) {
      this.rows.push([{call, x: 0, width}]);
    }
    this.rows.reverse();
    if (width > 0 && this.tree) this.addRows(this.tree);
    this.draw();
  }

  /** @param {Tree} tree */
  addRows(tree) {
    const {rows, pane} = this;
    const scale = pane.clientWidth / widthOf(this.focus);
    const scrolled = this.scrolled();
    const wanted = Math.max(scrolled, this.focus.depth * ROW_HEIGHT) + pane.clientHeight;

    for (let added = 0; added < BOX_BUDGET || (rows.length - ROWS_AHEAD) * ROW_HEIGHT < wanted;) {
      if (rows[rows.length - 1].length === 0) break;

      /** @type {Box[]} */
      const row = [];
      for (const parent of rows[rows.length - 1]) {
        let x = parent.x;
        for (const call of tree.childrenOf(parent.call)) {
          const width = widthOf(call) * scale;
          if (width >= NARROWEST_BOX) row.push({call, x, width});
          x += width;
        }
      }
      rows.push(row);
      added += row.length;
    }

    // A canvas cannot be as tall as a deep graph, so it covers only the rows in view.
    this.extent.style.height = `${Math.max((rows.length - 1) * ROW_HEIGHT, pane.clientHeight)}px`;
    this.canvas.style.height = `${pane.clientHeight}px`;
    this.scrollTo(scrolled);
  }

  draw() {
    const {tree, rows, pane} = this;
    if (!tree || pane.clientWidth === 0 || rows.length === 0) return;

    const end = Math.ceil((this.scrolled() + pane.clientHeight) / ROW_HEIGHT);
    if (end + ROWS_AHEAD / 2 > rows.length && rows[rows.length - 1].length > 0) this.addRows(tree);

    const context = prepareCanvas(this.canvas);
    context.font = `11.5px ${themeValue('--mono')}`;
    const ink = {
      text: themeValue('--text'),
      faint: themeValue('--muted'),
      unmatched: themeValue('--raised'),
      letterWidth: context.measureText('m').width,
    };

    const first = Math.max(Math.floor(this.scrolled() / ROW_HEIGHT), 0);
    for (let depth = first; depth < Math.min(end, rows.length); depth++) {
      const top = this.topOf(depth);
      for (const box of rows[depth]) this.drawBox(context, tree.samples, box, top, ink);
    }

    const cursor = this.cursor && this.boxOf(this.cursor);
    if (cursor) {
      context.strokeStyle = themeValue('--text');
      context.lineWidth = 2;
      context.strokeRect(cursor.x + 1, this.topOf(cursor.call.depth) + 1,
        Math.max(cursor.width - 3, 1), ROW_HEIGHT - 3);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Samples} samples
   * @param {Box} box
   * @param {number} top
   * @param {{text: string, faint: string, unmatched: string, letterWidth: number}} ink
   */
  drawBox(context, samples, {call, x, width}, top, ink) {
    const isPassedOver = this.matches !== null && !this.matches[call.func];
    const isAbove = call.depth < this.focus.depth;

    context.globalAlpha = isAbove ? 0.35 : 1;
    context.fillStyle = isPassedOver ? ink.unmatched : colourOfCall(samples, call);
    context.fillRect(x, top, width > 2.5 ? width - 1 : width, ROW_HEIGHT - 1);
    context.globalAlpha = 1;
    if (width < NARROWEST_LABEL) return;

    const room = width - 2 * LABEL_PADDING;
    const name = samples.profile.shortName(call.func);
    context.fillStyle = isPassedOver ? ink.faint : isAbove ? ink.text : '#17140f';
    context.fillText(fitName(name, Math.floor(room / ink.letterWidth)),
      x + LABEL_PADDING, top + ROW_HEIGHT / 2, room);
  }

  /** @param {number} depth */
  topOf(depth) {
    const distance = depth * ROW_HEIGHT - this.scrolled();
    return this.growsUp ? this.pane.clientHeight - distance - ROW_HEIGHT : distance;
  }

  /** @param {Call} call */
  boxOf(call) {
    return (this.rows[call.depth] || []).find((box) => box.call === call);
  }

  /** @param {MouseEvent} event */
  callAt({offsetX, offsetY}) {
    const distance = this.scrolled() + (this.growsUp ? this.pane.clientHeight - offsetY : offsetY);
    const row = this.rows[Math.floor(distance / ROW_HEIGHT)] || [];
    const box = row.find(({x, width}) => offsetX >= x && offsetX < x + width);
    return box ? box.call : null;
  }

  /** @param {string} key One of the arrow keys. */
  moveCursor(key) {
    const from = this.cursor || this.focus;
    const row = this.rows[from.depth];
    const index = row.findIndex((box) => box.call === from);
    let next;

    if (key === 'ArrowLeft') next = row[index - 1];
    else if (key === 'ArrowRight') next = row[index + 1];
    else if ((key === 'ArrowUp') !== this.growsUp) next = from.parent && this.boxOf(from.parent);
    else next = (this.rows[from.depth + 1] || []).find((box) => box.call.parent === from);

    this.cursor = next ? next.call : from;
    this.reveal(this.cursor.depth, ROW_HEIGHT);
    return this.cursor;
  }
}
