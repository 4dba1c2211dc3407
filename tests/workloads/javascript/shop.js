// shop.js: an Express service. It prints its port, and exits when its standard input ends.
// shop.js PORT: a client that keeps it busy.
'use strict';
/* eslint-env node */

function serve() {
  const express = require('express');
  const items = Array.from({length: 50}, (_, id) => ({id, name: `item ${id}`, price: id * 3}));
  const app = express();

  app.use(express.json());
  app.get('/items', (request, response) => {
    response.json(items.filter(item => item.price >= Number(request.query.least)));
  });
  app.get('/items/:id', (request, response) => response.json(items[request.params.id]));
  app.post('/orders', (request, response) => response.status(201).json(request.body));

  const server = app.listen(0, '127.0.0.1', () => console.log(server.address().port));
  process.stdin.on('end', () => process.exit()).resume();
}

function load(port) {
  const body = JSON.stringify({items: [1, 2, 3], note: 'leave it at the door'});
  const requests = [
    'GET /items?least=60 HTTP/1.1\r\nHost: shop\r\n\r\n',
    'GET /items/7 HTTP/1.1\r\nHost: shop\r\n\r\n',
    'POST /orders HTTP/1.1\r\nHost: shop\r\nContent-Type: application/json\r\n' +
      `Content-Length: ${body.length}\r\n\r\n${body}`,
  ];

  for (let i = 0; i < 12; i++) {
    const socket = require('net').connect(port, '127.0.0.1');
    const send = () => socket.write(requests[i % requests.length]);

    socket.on('connect', send).on('data', send).on('error', () => process.exit());
  }
}

if (process.argv[2]) load(Number(process.argv[2]));
else serve();
