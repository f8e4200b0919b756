// check.mjs WARMBOX N8N: deploy/n8n as a user sets it up. tests/rigs/n8n runs this.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';

import { agentCaller, batchCaller, scriptedModel } from './callers.mjs';
import { PATIENCE_MS, read, startDaemon, startN8n, write } from './rig.mjs';

const SECRET = 'the-api-secret-1234';
const TOKEN = randomBytes(32).toString('hex');
const FIELDS =
    'outcome code reason session status exit_code stdout stderr truncated egress_denied saved';

const deployed = (name) => readFileSync(new URL(`../../../deploy/n8n/${name}`, import.meta.url), 'utf8');

write('n8n.token', TOKEN);
write('api.secret', SECRET);
const daemon = await startDaemon(deployed('warmbox.yaml').replace(/max_sessions: \d+/, 'max_sessions: 3'));

const aroundUrl = deployed('workflow.json').split('http://127.0.0.1:7070');
assert.equal(aroundUrl.length, 2, "the daemon's URL is in one place");
const workflow = JSON.parse(aroundUrl.join(`${daemon.url}/`));

const model = await scriptedModel([
    () => ({ command: 'echo kept >note', session: '', credentials: 'api', egress: '' }),
    ([{ session }]) => ({ command: 'rm note', session, egress: 'other.example, api.example.com' }),
    ([{ session }]) => ({ command: 'cat note', session }),
]);
const header = { name: 'Authorization', value: `Bearer ${TOKEN}` };
const webhooks = await startN8n(
    [
        { id: 'token', name: 'warmbox', type: 'httpHeaderAuth', data: header },
        { id: 'model', name: 'model', type: 'openAiApi', data: { apiKey: 'none', url: model } },
    ],
    [workflow, batchCaller(workflow), agentCaller(workflow)],
);

const send = (method, url, token, body) =>
    fetch(url, {
        method,
        headers: { 'Content-Type': 'application/json', ...(token && { Authorization: `Bearer ${token}` }) },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(PATIENCE_MS),
    });

async function call(method, url, token, body) {
    const response = await send(method, url, token, body);
    const text = await response.text();
    assert.ok(response.ok, `${method} ${url}: ${response.status} ${text}`);
    return text && JSON.parse(text);
}

const api = (method, path, body) => call(method, `${daemon.url}/v1${path}`, daemon.adminToken, body);
const hook = (name, body) => call('POST', `${webhooks}/${name}`, TOKEN, body);

function expect(result, wanted) {
    const shown = JSON.stringify(result);
    assert.equal(Object.keys(result).join(' '), FIELDS, shown);
    assert.ok(!shown.includes(TOKEN) && !shown.includes(SECRET), shown);
    for (const [name, value] of Object.entries(wanted))
        (value instanceof RegExp ? assert.match : assert.deepEqual)(result[name], value, `${name}: ${shown}`);
    return result;
}

const ask = async (request, wanted) => expect(await hook('warmbox', request), wanted);
const ran = (stdout, more) => ({ outcome: 'ran', code: null, reason: null, exit_code: 0, stdout, ...more });
const blocked = (code, reason, more) => ({ outcome: 'blocked', code, reason, status: null, ...more });
const failed = (code, reason, more) => ({ outcome: 'error', code, reason, status: null, ...more });
const newSession = async () => (await ask({ command: 'true' }, ran(''))).session;

// The audit trail has every session that is made and every command that starts, in order. So once
// it has a later command, it would have had any of `act`'s.
async function leavesNoTrace(act) {
    const session = await newSession();
    const trail = async (marker) => {
        await api('POST', `/sessions/${session}/exec`, { command: `touch ${marker}` });
        const { events } = await api('GET', '/events?limit=1000');
        return events.filter(({ type }) => /^(session.created|exec.started|egress|credential)/.test(type));
    };
    const before = await trail('before');
    await act(session);
    const added = (await trail('after')).slice(before.length);
    assert.deepEqual(added.map(({ type, command }) => command ?? type), ['touch after']);
    await ask({ command: 'ls', session }, ran('after\nbefore\n'));
}

const checks = {
    async 'an allowed command runs in a new session, and the next goes on in it'() {
        const { session } = await ask(
            {
                command: 'echo kept >note; whoami # https://api.example.com/v1/user',
                template: 'default',
                credentials: ['api'],
                egress: [{ url: 'https://api.example.com/v1/items', method: 'GET' }],
            },
            ran('user\n', { session: /^s-/, status: 'exited', saved: true }),
        );
        await ask(
            { command: 'cat note; echo oh >&2; exit 3', session, template: 'default' },
            ran('kept\n', { session, stderr: 'oh\n', exit_code: 3 }),
        );
        const { sessions } = await api('GET', '/sessions?label=source=n8n');
        assert.deepEqual(sessions.map(({ id, tenant }) => [id, tenant]), [[session, 'n8n']]);
        const lifetime = Date.parse(sessions[0].expires_at) - Date.parse(sessions[0].created_at);
        assert.equal(Math.round(lifetime / 60_000), 60);
    },

    'the credential check blocks, and leaves no trace': () =>
        leavesNoTrace(async (session) => {
            const request = { command: 'touch trace', credentials: ['api', 'aws'] };
            const reason = /the credential aws is not allowed/;
            await ask(request, blocked('credential', reason, { session: null }));
            await ask({ ...request, session }, blocked('credential', reason, { session }));
            await ask({ command: `echo ${SECRET} >trace`, session }, blocked('credential', /secret/));
        }),

    'the egress check blocks, and leaves no trace': () =>
        leavesNoTrace(async (session) => {
            const command = 'touch trace # https://other.example/';
            const reason = /other.example:443 is not allowed/;
            await ask({ command }, blocked('egress', reason, { session: null }));
            await ask({ command, session }, blocked('egress', reason, { session }));
            const egress = [{ url: 'https://api.example.com/v1/items', method: 'POST' }];
            await ask({ command: 'touch trace', session, egress }, blocked('egress', /POST/));
        }),

    async 'the proxy denies what the check could not see'() {
        const { host } = new URL(model);
        const command = `curl -so /dev/null -w '%{http_code}' --noproxy '' ${host}`;
        const result = await ask({ command }, ran('403'));
        assert.match(result.egress_denied[0], new RegExp(host));
    },

    async 'text stays text'() {
        const text = `={{ 1 + 1 }} "a" 'b' \\n \\ $& $' \`c\` }} {{ $json }}\n\t", "x": "é😀\u2028\n`;
        const session = await newSession();
        await ask({ command: `cat <<'END'\n${text}END`, session }, ran(text));
        await ask({ command: '={{ 1 + 1 }}', session }, ran('', { exit_code: 127, stderr: /=\{\{/ }));
        await ask({ command: `echo '{"error": 1}'`, session }, ran('{"error": 1}\n'));
        await ask({ command: 'true', credentials: ['{{ 1 + 1 }}'] }, blocked('credential', /\{\{ 1 \+ 1 \}\}/));
    },

    'a session id cannot redirect a request': () =>
        leavesNoTrace(async (id) => {
            for (const session of [`${id}/exec?`, `${id}/fork#`, `x/../${id}`, '..', '={{ 1 }}', '"\n'])
                await ask({ command: 'touch trace', session }, failed('not_found', /./, { session }));
        }),

    'bad input is a result': () =>
        leavesNoTrace(async (session) => {
            for (const request of [undefined, {}, [], { command: ' ' }, { command: ['ls'] }])
                await ask(request, failed('invalid', /^command/));
            const command = 'touch trace';
            await ask({ command, url: daemon.url }, failed('invalid', /^url: the fields are/));
            await ask({ command, template: 'nothing' }, failed('forbidden', /nothing/));
            await ask({ command, session: 7 }, failed('invalid', /session/));
            await ask({ command, egress: {} }, failed('invalid', /egress/));
            await ask({ command, session, timeout: 'soon' }, failed('invalid', /timeout/, { session }));
        }),

    async 'a timeout, an ended session and a full quota are results'() {
        const { session } = await ask(
            { command: 'sleep 600', timeout: '100ms' },
            ran('', { status: 'timeout', exit_code: null }),
        );
        await api('DELETE', `/sessions/${session}`);
        await ask({ command: 'true', session }, failed('ended', /deleted/, { session }));
        await ask({ command: 'true', timeout: '9d' }, failed('invalid', /timeout/, { session: /^s-/ }));
        await Promise.all([newSession(), newSession()]);
        await ask({ command: 'true' }, failed('quota_exceeded', /max_sessions/, { session: null }));
    },

    'the webhook refuses a caller without the token': () =>
        leavesNoTrace(async (session) => {
            for (const token of [null, 'wrong']) {
                const request = { command: 'touch trace', session };
                assert.equal((await send('POST', `${webhooks}/warmbox`, token, request)).status, 403);
            }
        }),

    async 'another workflow gets one result for each item'() {
        const session = await newSession();
        const requests = [
            { command: 'true', credentials: ['aws'] },
            { command: 'echo new' },
            { command: 'true', egress: ['other.example'] },
            { command: 'echo old', session },
            { command: 'true', session: 's-none' },
        ];
        const results = await hook('batch', { requests });
        const key = ({ code, stdout }) => code ?? stdout;
        const by = Object.fromEntries(results.map((result) => [key(result), result]));
        assert.equal(results.length, requests.length);
        expect(by.credential, blocked('credential', /aws/, { session: null }));
        expect(by.egress, blocked('egress', /other.example/, { session: null }));
        expect(by.not_found, failed('not_found', /./, { session: 's-none' }));
        expect(by['old\n'], ran('old\n', { session }));
        assert.notEqual(expect(by['new\n'], ran('new\n', { session: /^s-/ })).session, session);
    },

    async 'an AI Agent node uses it as a tool'() {
        const [{ output }] = await hook('agent', {});
        const [first, second, third] = JSON.parse(output);
        const { session } = expect(first, ran('', { session: /^s-/ }));
        expect(second, blocked('egress', /other.example/, { session }));
        expect(third, ran('kept\n', { session }));
    },

    async 'a daemon that is down is a result'() {
        await daemon.stop();
        await ask({ command: 'true' }, failed('no_answer', /ECONNREFUSED|refused/));
    },

    async 'a gateway that answers in place of the daemon is an error'() {
        const allowed = { credential: { allowed: true }, egress: { allowed: true } };
        let passesVerdicts = false;
        const gateway = createServer((request, response) => {
            const passes = passesVerdicts && request.url === '/v1/verdicts';
            response.writeHead(passes ? 200 : 504).end(JSON.stringify(passes ? allowed : { message: 'late' }));
        });
        await once(gateway.listen(new URL(daemon.url).port, '127.0.0.1'), 'listening');
        await ask({ command: 'true' }, failed('no_answer', /not a verdict/));
        passesVerdicts = true;
        await ask({ command: 'true', session: 's-1' }, failed('no_answer', /not the result/, { session: 's-1' }));
    },

    'n8n tried to reach nothing but loopback': () => assert.equal(read('refused.log'), ''),
};

async function endSessions() {
    for (const { id } of (await api('GET', '/sessions')).sessions) await api('DELETE', `/sessions/${id}`);
}

let failures = 0;
for (const [name, check] of Object.entries(checks)) {
    const began = Date.now();
    try {
        await check();
        console.log(`ok      ${name} (${Date.now() - began} ms)`);
    } catch (error) {
        failures++;
        console.log(`FAILED  ${name}\n${error.stack}`);
    }
    if (daemon.running()) await endSessions();
}
if (failures) console.log(`n8n's log:\n${read('n8n.log')}`);
process.exit(failures ? 1 : 0);
