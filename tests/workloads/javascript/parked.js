// parked.js: waits for ever, under functions that the JIT has compiled and inlined. First it prints
// its own stack, innermost first, as a JSON array of [name, script, line].
'use strict';
/* eslint-env node, es2017 */
const {writeSync} = require('fs');

const cell = new Int32Array(new SharedArrayBuffer(4));

Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (error, sites) => sites.map(
  site => [site.getFunctionName(), site.getFileName(), site.getLineNumber()]);

function park() {
  writeSync(1, JSON.stringify(new Error().stack) + '\n'); Atomics.wait(cell, 0, 0);
}

// With several to choose from, the JIT keeps its code when park is called.
const steps = [() => 1, () => 2, () => 3, () => 4, () => 5, park];

function inner(index) {
  return steps[index]();
}

class Order {
  constructor(index) {
    this.value = inner(index);
  }

  static get pending() {
    return [0].map(function each() { return outer(current); });
  }
}

function outer(index) {
  return new Order(index).value;
}

let current = 0;

function main() {
  for (let i = 0; i <= 2e6; i++) {
    current = i < 2e6 ? i % 5 : 5;
    Order.pending;
  }
}

setImmediate(main);
