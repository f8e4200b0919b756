// Runs in a sandbox: it tells what it was sent, and replies as it is asked to.
import http from 'node:http';
import net from 'node:net';
import { WebSocketServer } from 'ws';

const server = http.createServer((request, reply) => {
    const { pathname, searchParams } = new URL(request.url, 'http://inside');
    if (pathname === '/echo') return request.pipe(reply);
    if (pathname === '/drip') return reply.write('first');
    if (pathname === '/set') return reply.writeHead(307, Object.fromEntries(searchParams)).end();
    reply.end(JSON.stringify({ method: request.method, url: request.url, ...request.headers }));
});
new WebSocketServer({ server }).on('connection', (socket, request) => {
    socket.send(JSON.stringify(request.headers));
    socket.on('message', (bytes) => socket.send(bytes));
});
// It answers with the path, decoded, and hangs up.
const bare = net.createServer((socket) =>
    socket
        .on('error', () => {})
        .once('data', (head) => socket.end(decodeURIComponent(`${head}`.split(' ')[1].slice(1)))),
);
bare.listen(9000, '127.0.0.1', () => server.listen(8000, '::', () => console.log('up')));
