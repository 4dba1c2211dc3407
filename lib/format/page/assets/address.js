// Every choice that the user makes is kept after the '#' of the page's address, and nowhere else,
// so that a link, a reload and the Back button all give the same view.

class Address {
  constructor() {
    this.values = new URLSearchParams(location.hash.slice(1));
    /** @type {(() => void)[]} */
    this.listeners = [];

    addEventListener('hashchange', () => {
      this.values = new URLSearchParams(location.hash.slice(1));
      this.announce();
    });
  }

  /**
   * @param {string} key
   * @param {string} usual
   */
  get(key, usual = '') {
    return this.values.get(key) || usual;
  }

  /**
   * @param {string} key
   * @param {boolean} usual
   */
  isOn(key, usual = false) {
    return this.get(key, usual ? '1' : '0') === '1';
  }

  /**
   * @param {Record<string, string>} changes An empty value removes its key.
   * @param {boolean} isStep Whether Back should undo it.
   */
  change(changes, isStep = true) {
    const before = this.values.toString();
    for (const [key, value] of Object.entries(changes)) {
      if (value) this.values.set(key, value);
      else this.values.delete(key);
    }

    try {
      const isNew = isStep && this.values.toString() !== before;
      history[isNew ? 'pushState' : 'replaceState'](null, '', `#${this.values}`);
    } catch (error) {
      // A sandboxed frame, as CI servers show files in, may not change its address.
    }
    this.announce();
  }

  announce() {
    for (const listener of this.listeners) listener();
  }
}
