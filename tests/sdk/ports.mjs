import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { on, once } from 'node:events';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Sandbox } from 'e2b';
import { WebSocket } from 'ws';
import { daemon, send, sessionOf, stateOf, token, until, v1 } from './scene.mjs';

const modules = new URL('../../node_modules', import.meta.url).pathname;
const bearer = { Authorization: `Bearer ${token}` };

async function serving(options) {
    const sandbox = await Sandbox.create(options);
    const body = execFileSync('tar', ['-cC', modules, 'ws']);
    await send(`/v1${sessionOf(sandbox)}/archive?path=node_modules`, {
        method: 'PUT',
        headers: bearer,
        body,
    });
    await sandbox.files.write(
        '/workspace/server.mjs',
        `${readFileSync(new URL('ports_server.mjs', import.meta.url))}`,
    );
    const { id } = await v1('POST', `${sessionOf(sandbox)}/exec`, {
        argv: ['node', 'server.mjs'],
        background: true,
        restart: true,
    });
    await until(async () => (await v1('GET', `${sessionOf(sandbox)}/execs/${id}`)).stdout);
    return sandbox;
}

const sandbox = await serving();
const under = (port) => `/v1${sessionOf(sandbox)}/ports/${port}`;
const visit = (path, options, port = 8000) =>
    send(`${under(port)}${path}`, { headers: bearer, ...options });
const previewHost = async (more) =>
    new URL((await v1('POST', `${sessionOf(sandbox)}/previews`, { port: 8000, ...more })).url).host;

async function connect(path, headers) {
    const socket = new WebSocket(`ws://${daemon.host}${path}`, { headers });
    const messages = on(socket, 'message');
    const next = async () => (await messages.next()).value[0];
    return { socket, next, seen: JSON.parse(await next()) };
}

test('a request passes as it is, without the token', async () => {
    const headers = { ...bearer, 'X-API-Key': `e2b_${token}`, 'X-Own': 'kept' };
    const seen = await visit('/a%2Fb/?x=1+%26&x', { method: 'PATCH', headers });
    assert.doesNotMatch(seen.text, new RegExp(token));
    const { method, url, host, 'x-own': own, 'x-forwarded-prefix': prefix } = seen.json();
    assert.deepEqual(
        [method, url, host, own, prefix],
        ['PATCH', '/a%2Fb/?x=1+%26&x', 'localhost:8000', 'kept', under(8000)],
    );
    assert.equal((await visit('')).json().url, '/');
    assert.equal((await visit('/', { method: 'HEAD' })).text, '');
    const body = randomBytes(12e6);
    for (const framing of [{}, { 'Transfer-Encoding': 'chunked' }])
        assert(
            body.equals(
                (await visit('/echo', { method: 'PUT', headers: { ...bearer, ...framing }, body }))
                    .bytes,
            ),
        );
    const many = await Promise.all(Array.from({ length: 100 }, (_, i) => visit(`/${i}`)));
    many.forEach((reply, i) => assert.equal(reply.json().url, `/${i}`));
});

test('what cannot be reached or understood is refused', async () => {
    const refusal = async (reply) =>
        `${(await reply).status} ${(await reply).json().error.message}`;
    assert.match(await refusal(visit('/', { headers: {} })), /^401/);
    assert.match(await refusal(visit('/', {}, 8001)), /^502 port 8001 is not open/);
    assert.match(await refusal(visit('/', {}, 7079)), /^403 .* way out/);
    assert.match(await refusal(visit('/', {}, 65536)), /^400 .*port/);
    const answer = (text) => visit(`/${encodeURIComponent(text)}`, {}, 9000);
    assert.equal(
        (await answer('HTTP/1.1 103 Hints\r\n\r\nHTTP/1.0 200 OK\r\n\r\nall')).text,
        'all',
    );
    assert.match(await refusal(answer('SSH-2.0\r\n')), /^502 .* not valid HTTP/);
    assert.match(await refusal(answer('HTTP/1.1 101 Unasked\r\n\r\n')), /^502/);
    await assert.rejects(answer('HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf'));
    const viewer = (await v1('POST', '/tokens', {})).token;
    for (const reply of [
        visit('/', { headers: { Authorization: `Bearer ${viewer}` } }),
        send('/', { headers: { Authorization: `Bearer ${viewer}`, Host: sandbox.getHost(49999) } }),
    ])
        assert.equal((await reply).status, 403);
});

test("a reply on the API's origin can do nothing there", async () => {
    const headersOf = async (wanted) =>
        (await visit(`/set?${new URLSearchParams(wanted)}`)).headers;
    const headers = await headersOf({
        'Set-Cookie': 'a=b; Path=/',
        'Clear-Site-Data': '"*"',
        'Service-Worker-Allowed': '/',
    });
    assert.match(headers['content-security-policy'], /^sandbox(?!.*same-origin)/);
    assert.deepEqual(headers['set-cookie'], [`a=b; Path=/; Path=${under(8000)}`]);
    assert(!headers['clear-site-data'] && !headers['service-worker-allowed']);
    const leads = async (Location) => (await headersOf({ Location })).location;
    for (const inside of ['/v1/x?a#b', '../../../v1/x?a#b', 'http://localhost:8000/v1/x?a#b'])
        assert.equal(await leads(inside), `${under(8000)}/v1/x?a#b`);
    assert.equal(await leads('/a..b/..c%2Etxt'), `${under(8000)}/a..b/..c%2Etxt`);
    for (const outside of [`//${daemon.hostname}.:${daemon.port}/v1/x`, '/%2e%2E/x', '/\\..\\x'])
        assert.equal(await leads(outside), undefined);
    const away = await headersOf({ Location: 'https://example.com/login' });
    assert.deepEqual(
        [away.location, away['warmbox-location']],
        [undefined, 'https://example.com/login'],
    );
});

test('each way in carries a WebSocket, and wakes the session', async () => {
    const ways = [
        [`${under(8000)}/`, bearer],
        ['/', { Host: await previewHost() }],
        ['/', { Host: sandbox.getHost(8000), ...bearer }],
    ];
    for (const [path, headers] of ways) {
        await v1('POST', `${sessionOf(sandbox)}/suspend`);
        const { socket, next, seen } = await connect(path, headers);
        assert(!seen.authorization);
        const bytes = randomBytes(3e6);
        socket.send(bytes);
        assert(bytes.equals(await next()));
        socket.close(1000);
        assert.equal((await once(socket, 'close'))[0], 1000);
    }
    await v1('POST', `${sessionOf(sandbox)}/hibernate`);
    const asked = Date.now();
    const { status } = await visit('/');
    assert(status === 200 || Date.now() - asked > 10_000, 'it waits 10 s for the server');
    await until(async () => (await visit('/')).status === 200);
    assert.equal(await stateOf(sandbox), 'running');
});

test('a link has an origin of its own, opens one port, and expires', async () => {
    const Host = await previewHost();
    assert.match(Host, new RegExp(`^\\w{63}\\.localhost:${daemon.port}$`));
    const seen = (
        await send('/v1/sessions', { headers: { Host, Authorization: 'Bearer its-own' } })
    ).json();
    assert.deepEqual(
        [seen.url, seen.host, seen.authorization],
        ['/v1/sessions', Host, 'Bearer its-own'],
    );
    assert.equal(
        (await send('/', { headers: { Host: Host.replace('p1f40', 'p2328') } })).status,
        403,
    );
    let brief;
    const { socket } = await until(async () => {
        brief = { Host: await previewHost({ expires_in: 2 }) };
        return connect('/', brief).catch(() => false);
    });
    await until(() => socket.readyState === WebSocket.CLOSED);
    await until(async () => (await send('/', { headers: brief })).text.includes('expired'));
});

test("E2B's host form is public only where that was chosen", async () => {
    const status = async (box, port, more) =>
        (await send('/', { headers: { Host: box.getHost(port), ...more } })).status;
    assert.deepEqual([await status(sandbox, 8000), await status(sandbox, 49999)], [200, 403]);
    const network = { allowPublicTraffic: false, maskRequestHost: 'inside:${PORT}' };
    const closed = await serving({ network });
    const key = { 'E2B-Traffic-Access-Token': closed.trafficAccessToken };
    assert.deepEqual(
        [
            await status(closed, 8000),
            await status(closed, 8001, key),
            await status(sandbox, 49999, key),
        ],
        [403, 502, 403],
    );
    const seen = await send('/', { headers: { Host: closed.getHost(8000), ...key } });
    assert.equal(seen.json().host, 'inside:8000');
    assert(!seen.text.includes(closed.trafficAccessToken));
    await closed.pause();
    assert.equal(await status(closed, 8000, key), 502);
    const plain = await Sandbox.connect((await v1('POST', '/sessions')).id.slice('s-'.length));
    assert.equal(await status(plain, 8000), 403);
});

test('a stream is passed on as it comes, and is cut with its session', async () => {
    const reply = await fetch(`${daemon.origin}${under(8000)}/drip`, { headers: bearer });
    const reader = reply.body.getReader();
    assert.equal(`${Buffer.from((await reader.read()).value)}`, 'first');
    await sandbox.kill();
    await assert.rejects(reader.read());
    assert.equal((await visit('/')).status, 410);
});
