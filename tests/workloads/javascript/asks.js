// asks.js: calls getpriority each millisecond, until 500 calls after its input has ended. Then it
// prints how many calls it made.
'use strict';
/* eslint-env node, es2017 */
const {getPriority} = require('os');

let count = 0;
let last = Infinity;

function ask() {
  getPriority();
  count++;
}

const timer = setInterval(function tick() {
  ask();
  if (count === last) {
    clearInterval(timer);
    console.log(count);
  }
}, 1);

process.stdin.resume().on('end', () => { last = count + 500; });
