// split.js STEPS SECONDS: spends its time in leaf, three quarters of it under often and the rest
// under seldom. A call of leaf takes STEPS steps. It prints a line when the JIT has had some time.
// A comment marks the line that each function spends its time on.
'use strict';
/* eslint-env node */
const {writeSync} = require('fs');

const STEPS = Number(process.argv[2]);

function leaf(state) {
  for (let i = 0; i < STEPS; i++) state = (Math.imul(state, 31) + i) ^ (state >>> 7); // leaf
  return state;
}

function inner(state) {
  return leaf(state) ^ 1; // inner
}

class Cart {
  total(state) {
    return inner(state) ^ 2; // total
  }
}

const cart = new Cart();

function often(state) {
  for (let i = 0; i < 3; i++) state = cart.total(state); // often
  return state;
}

function seldom(state) {
  return cart.total(state) ^ 3; // seldom
}

function round(state) {
  return seldom(often(state)); // round
}

function main(seconds) {
  let state = 0;
  for (const end = Date.now() + seconds * 1000; Date.now() < end;) {
    for (let i = 0; i < 1e6 / STEPS; i++) state = round(state); // main
  }
  return state;
}

main(0.2);
writeSync(1, 'ready\n');
main(Number(process.argv[3]));
