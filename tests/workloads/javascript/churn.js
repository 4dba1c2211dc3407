// churn.js COUNT [workers|padded]: makes generations of functions of one shape, and collects them,
// so that their memory is reused. With "workers", each generation has a worker thread of its own.
// With "padded", other scripts are loaded after each. It begins when its standard input ends.
// Generation N has outerN and innerN, in generationN.js from line N % 50 + 1. The lasting function
// laneK calls it, where K is N % 7. So any frame with another generation's name can be told.
'use strict';
/* eslint-env node */
/* global gc */
const {writeSync} = require('fs');
const vm = require('vm');
const {Worker, isMainThread, workerData} = require('worker_threads');

const COUNT = Number(process.argv[2]);
const IS_PADDED = process.argv[3] === 'padded';

const lanes = [0, 1, 2, 3, 4, 5, 6].map(
  lane => vm.runInThisContext(`(function lane${lane}(run) { return run() + 1; })`));

function runGeneration(number) {
  const name = String(number).padStart(6, '0');
  const source = `(() => {
    function inner${name}(state) { for (let i = 0; i < 500; i++) state = (state * 31 + i) | 0;
      return state; }
    return function outer${name}() { let state = 0;
      for (let i = 0; i < 8000; i++) state = inner${name}(state); return state; };
  })()`.replace(/\n/g, '');

  const options = {filename: `generation${name}.js`, lineOffset: number % 50};
  const outer = vm.runInThisContext(source, options);
  for (let i = 0; IS_PADDED && i < 5; i++) vm.runInThisContext('0');
  lanes[number % lanes.length](outer);
}

function startWorker(number) {
  if (number < COUNT)
    new Worker(__filename, {workerData: number}).on('exit', () => startWorker(number + 1));
}

function main() {
  if (process.argv[3] === 'workers') return startWorker(0);

  for (let number = 0; number < COUNT; number++) {
    runGeneration(number);
    if (IS_PADDED || number % 2) gc();
  }
}

if (isMainThread) {
  writeSync(1, 'ready\n');
  process.stdin.on('end', main).resume();
} else {
  for (let i = 0; i < 3; i++) runGeneration(workerData);
}
