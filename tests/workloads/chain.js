// chain.js SECONDS: outer > spin, kept apart so that each has its own compiled code.
'use strict';
/* eslint-env node */

/** @param {number} state @returns {number} */
function spin(state) {
  for (let i = 0; i < 1e6; i++) state = (state * 31 + i) | 0;
  return state;
}

/** @param {number} seconds @returns {number} */
function outer(seconds) {
  let state = 0;
  for (const end = Date.now() + seconds * 1000; Date.now() < end;) state = spin(state);
  return state;
}

outer(Number(process.argv[2]));
