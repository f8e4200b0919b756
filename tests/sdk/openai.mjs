import assert from 'node:assert/strict';
import { test } from 'node:test';
import { RunState, run } from '@openai/agents';
import { Manifest, SandboxAgent, filesystem, shell } from '@openai/agents/sandbox';
import {
    ScriptedModel,
    assistantMessage,
    functionCall,
    modelResponder,
} from '@openai/agents/testing';
import { E2BSandboxClient } from '@openai/agents-extensions/sandbox/e2b';
import { Sandbox } from 'e2b';
import { daemon, send, sessionOf, stateOf, until, v1 } from './scene.mjs';

let calls = 0;
const call = (name, input) => functionCall(name, input, { callId: `call-${++calls}` });
const exec = (cmd, more) => call('exec_command', { cmd, ...more });
const patch = (operation) => ({
    type: 'apply_patch_call',
    callId: `call-${++calls}`,
    status: 'completed',
    operation,
});

/** Its model is a generator, which yields tool calls and is given what each of them printed. */
function agentOf(script, options) {
    const steps = script();
    const model = new ScriptedModel();
    const respond = async ({ request }) => {
        const { output } = request.input.at(-1);
        const { done, value } = await steps.next(output?.text ?? output);
        if (done) return [assistantMessage('done')];
        model.enqueue(modelResponder(respond));
        return [value];
    };
    model.enqueue(modelResponder(respond));
    const capabilities = [shell(), filesystem()];
    return new SandboxAgent({ name: 'Scripted', model, capabilities, ...options });
}

async function play(sandbox, script, options) {
    const result = await run(agentOf(script, options), 'Go.', { sandbox, maxTurns: 1000 });
    assert.equal(result.finalOutput, 'done');
}

/** What a command printed, given the tool's reply. */
function printed(reply, status = 0) {
    assert(reply.includes(`\nProcess exited with code ${status}\n`), reply);
    return reply.split('\nOutput:\n')[1];
}

const liveSessions = async () => (await v1('GET', '/sessions')).sessions;
const endOf = async (state) => (await v1('GET', sessionOf(state))).end_reason;

test('a run lays out its manifest, runs commands and patches, and cleans up', async () => {
    const defaultManifest = new Manifest({
        entries: {
            'src/a b.txt': { type: 'file', content: 'one\ntwo\n' },
            bytes: { type: 'file', content: Uint8Array.of(0, 255, 10) },
            greet: { type: 'file', content: 'echo "hello $WHO"', permissions: '-rwxr-x---' },
            empty: { type: 'dir' },
        },
        environment: { WHO: 'manifest' },
    });
    const client = new E2BSandboxClient({ metadata: { job: '7' }, env: { MORE: 'client' } });
    async function* script() {
        assert.deepEqual((await liveSessions()).map(({ labels }) => labels), [{ job: '7' }]);
        assert.equal(
            printed(yield exec('pwd; ./greet; echo $MORE; stat -c %a greet; od -An -tx1 bytes')),
            '/workspace\nhello manifest\nclient\n750\n 00 ff 0a\n',
        );
        assert.equal(printed(yield exec('pwd', { workdir: 'empty' })), '/workspace/empty\n');
        assert.match(printed(yield exec('echo out; echo err >&2; exit 3'), 3), /^out\n+err\n/);

        yield patch({ type: 'update_file', path: 'src/a b.txt', diff: '@@\n one\n-two\n+2\n' });
        yield patch({ type: 'create_file', path: 'new/é.txt', diff: '+made\n' });
        yield patch({ type: 'delete_file', path: 'bytes' });
        const refusal = yield patch({ type: 'update_file', path: 'bytes', diff: '@@\n+x\n' });
        assert.match(refusal, /not found|no such file|does not exist/i);
        assert.equal(
            printed(yield exec('ls; cat src/* new/é.txt')),
            'empty\ngreet\nnew\nsrc\none\n2\nmade',
        );
    }
    await play({ client }, script, { defaultManifest });
    assert.deepEqual(await liveSessions(), []);
});

test('a run whose model fails cleans up too', async () => {
    function* script() {
        yield exec('touch left');
        throw new Error('out of tokens');
    }
    await assert.rejects(play({ client: new E2BSandboxClient() }, script), /out of tokens/);
    assert.deepEqual(await liveSessions(), []);
});

test('a command on a terminal takes input, and Ctrl-C', async () => {
    await play({ client: new E2BSandboxClient() }, function* () {
        const cmd = 'stty size; read word; echo "got $word"; cat';
        let screen = yield exec(cmd, { tty: true, yield_time_ms: 0 });
        const session_id = Number(/session ID (\d+)/.exec(screen)[1]);
        const type = (chars, yield_time_ms = 0) =>
            call('write_stdin', { session_id, chars, yield_time_ms });
        // The client makes a poll without input last 5 s. Ctrl-Q is swallowed by the terminal.
        function* awaitShown(pattern) {
            while (!pattern.test(screen)) screen += yield type('\x11');
        }
        yield* awaitShown(/24 80/);
        screen = yield type('pears\n');
        yield* awaitShown(/got pears/);
        screen = yield type('\x03');
        yield* awaitShown(/\^C[^]*\$ /);
        printed(yield type('exit\n', 30_000), 130);
    });
});

test('an exposed port leads to the server inside', async () => {
    const session = await new E2BSandboxClient({ exposedPorts: [8000] }).create();
    await play({ session }, function* () {
        printed(yield exec('echo served > page; python3 -m http.server 8000 >/dev/null 2>&1 &'));
    });
    const { host, port, tls } = await session.resolveExposedPort(8000);
    assert.deepEqual(
        [host, port, tls],
        [`8000-${session.state.sandboxId}.localhost`, Number(daemon.port), false],
    );
    const visit = () => send('/page', { headers: { Host: `${host}:${port}` } });
    await until(async () => (await visit()).text === 'served\n');
    await session.close();
    assert.equal((await visit()).status, 502);
});

for (const workspacePersistence of ['tar', 'snapshot']) {
    test(`a workspace outlives its sandbox as a ${workspacePersistence}`, async () => {
        const client = new E2BSandboxClient({ workspacePersistence });
        const list = 'stat -c "%n %a" d/*; sha256sum d/noise';
        const first = await client.create();
        let before;
        await play({ session: first }, function* () {
            yield exec('mkdir -p d/empty; head -c 300000 /dev/urandom >d/noise; chmod 700 d/noise');
            before = printed(yield exec(list));
        });
        const saved = await first.persistWorkspace();
        await first.close();
        assert.equal(await endOf(first.state), 'deleted');
        const snapshots = await Sandbox.listSnapshots().nextItems();
        assert.equal(snapshots.length, workspacePersistence === 'snapshot' ? 1 : 0);

        const second = await client.create();
        await second.hydrateWorkspace(saved);
        await play({ session: second }, function* () {
            assert.equal(printed(yield exec(list)), before);
        });
        await second.close();
        assert.deepEqual(await liveSessions(), []);
        for (const { snapshotId } of snapshots) assert(await Sandbox.deleteSnapshot(snapshotId));
    });
}

test('pauseOnExit keeps processes for a resume, which starts afresh after a delete', async () => {
    const client = new E2BSandboxClient({ pauseOnExit: true });
    const first = await client.create(
        new Manifest({ entries: { given: { type: 'file', content: '' } } }),
    );
    await play({ session: first }, function* () {
        printed(yield exec('sleep 1h >/dev/null 2>&1 & echo $! > pid'));
    });
    await first.close();
    assert.equal(await stateOf(first.state), 'suspended');
    const stored = JSON.stringify(await client.serializeSessionState(first.state));
    const resume = async () =>
        client.resume(await client.deserializeSessionState(JSON.parse(stored)));

    const second = await resume();
    assert.equal(second.state.sandboxId, first.state.sandboxId);
    await play({ session: second }, function* () {
        assert.equal(printed(yield exec('kill -0 $(cat pid) && ls')), 'given\npid\n');
    });
    await second.delete();
    assert.equal(await endOf(first.state), 'deleted');

    const third = await resume();
    assert.notEqual(third.state.sandboxId, first.state.sandboxId);
    await play({ session: third }, function* () {
        assert.equal(printed(yield exec('ls')), 'given\n');
    });
    await third.delete();
});

test('a run that was stored at an approval goes on in the same sandbox', async () => {
    const needsApproval = async (_, { cmd }) => cmd.startsWith('cat');
    const configureTools = (tools) => tools.map((tool) => ({ ...tool, needsApproval }));
    function* script() {
        yield exec('echo before > note');
        assert.equal(printed(yield exec('cat note')), 'before\n');
    }
    const agent = agentOf(script, { capabilities: [shell({ configureTools })] });
    const sandbox = { client: new E2BSandboxClient({ pauseOnExit: true }) };
    const stored = (await run(agent, 'Go.', { sandbox })).state.toString();
    const [{ id }] = await liveSessions();
    await v1('POST', `/sessions/${id}/hibernate`);

    const state = await RunState.fromString(agent, stored);
    state.approve(state.getInterruptions()[0]);
    assert.equal((await run(agent, state, { sandbox })).finalOutput, 'done');
    const { generation, end_reason } = await v1('GET', `/sessions/${id}`);
    assert.deepEqual([generation, end_reason], [2, 'deleted']);
});
