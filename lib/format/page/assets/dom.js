// The page's scripts are joined into one, in the order that html.c gives. Names come from profiled
// programs, so they only ever reach the page as text, through these functions or a canvas.
'use strict';

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function typed(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${id}`);
  return found;
}

/** @param {string} id */
function element(id) {
  return typed(id, HTMLElement);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(string | Node)[]} children
 */
function make(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} id
 * @param {(string | Node)[]} children
 */
function fill(id, children) {
  const parent = element(id);
  parent.textContent = '';
  for (const child of children) parent.append(child);
}

/**
 * A reply can arrive while the user is choosing from a list, so an option that stays is not made
 * again, and is moved or renamed only if it must be.
 * @param {string} id A select, or a group in one.
 * @param {Map<string, string>} texts By value.
 */
function fillOptions(id, texts) {
  const list = element(id);
  /** @type {Map<string, HTMLOptionElement>} */
  const kept = new Map();

  for (const option of list.querySelectorAll('option')) {
    if (texts.has(option.value)) kept.set(option.value, option);
    else option.remove();
  }

  let next = list.firstElementChild;
  for (const [value, text] of texts) {
    const option = kept.get(value) || new Option(text, value);
    if (option.textContent !== text) option.textContent = text;
    if (option === next) next = option.nextElementSibling;
    else list.insertBefore(option, next);
  }
}

/** @param {string} colour */
function swatch(colour) {
  const made = make('span', 'swatch');
  made.style.background = colour;
  return made;
}

/** @param {string} name */
function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

/**
 * Clears a canvas, and gives it the screen's own resolution.
 * @param {HTMLCanvasElement} canvas
 */
function prepareCanvas(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext('2d');
  if (!context) throw new Error('this browser cannot draw on a canvas');

  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = 'middle';
  return context;
}

/**
 * Remembers the last result of a costly step, until its key changes.
 * @template T
 */
class Memo {
  constructor() {
    /** @type {{key: string, result: T} | null} */
    this.last = null;
  }

  /**
   * @param {string} key
   * @param {() => T} compute
   */
  get(key, compute) {
    if (!this.last || this.last.key !== key) this.last = {key, result: compute()};
    return this.last.result;
  }
}
