// kinds.js ADDON: takes turns at each kind of code and of name, and prints a line after one round.
'use strict';
/* eslint-env node */
const {writeSync} = require('fs');
const vm = require('vm');
const {Worker, isMainThread} = require('worker_threads');

function spin() {
  let state = 0;
  for (let i = 0; i < 1e6; i++) state = (Math.imul(state, 31) + i) ^ (state >>> 7);
  return state;
}

function matches() {
  return /^(a+)+b$/.test('a'.repeat(18));
}

function sorts() {
  return [3, 2, 1].sort(function compare(left, right) { return spin() && left - right; });
}

// (module (import "m" "f" (func)) (func (export "run") (call 0)))
const wasm = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(
  '0061736d01000000010401600000020701016d0166000003020100070701037275' +
  '6e00010a0601040010000b', 'hex')), {m: {f: function fromWasm() { spin(); }}});

function callsWasm() {
  wasm.exports.run();
}

function callsAddon() {
  require(process.argv[2])(function fromAddon() { spin(); });
}

function Shop() {}
Shop.prototype.open = function () { spin(); };

function café() { spin(); }
function 合計𠮷() { spin(); }

// The scripts' names are a concatenated string and a sliced one. Their lines end in every way.
const SOURCE = '\r\n\r\u2028\n(function generated(spin) {\n spin(); })';
const long = part => part.repeat(20);
const joined = vm.runInThisContext(SOURCE, {filename: long('a') + long('é合') + '.js'});
const sliced = vm.runInThisContext(SOURCE, {filename: long('xy').slice(1), lineOffset: 100});

const turns = [
  matches, sorts, callsWasm, callsAddon, café, 合計𠮷,
  () => new Shop().open(),
  () => joined(spin),
  () => sliced(spin),
];

function inWorker() {
  for (;;) spin();
}

function main() {
  for (let round = 0; ; round++) {
    for (const turn of turns) {
      for (const end = Date.now() + 10; Date.now() < end;) turn();
    }
    if (round === 0) writeSync(1, 'ready\n');
  }
}

if (isMainThread) new Worker(__filename).on('online', main);
else inWorker();
