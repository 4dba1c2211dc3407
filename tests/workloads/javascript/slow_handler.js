// slow_handler.js: a server with one expensive route. It prints its port.
'use strict';
/* eslint-env node */
const http = require('http');

function checkDiscounts(count) {
  let hash = 1;
  for (let i = 0; i < count; i++) hash = (Math.imul(hash, 31) + i) ^ (hash >>> 7);
  return hash;
}

function checkout(response) {
  response.end(String(checkDiscounts(8e6)));
}

const server = http.createServer(
  (request, response) => (request.url === '/checkout' ? checkout(response) : response.end('ok')));
server.listen(0, '127.0.0.1', () => console.log(server.address().port));
