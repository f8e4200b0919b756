import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fails, isCurrent, output, send, sessionOf, stateOf, until, v1 } from './scene.mjs';

const e2b = await import(process.argv[2]);
const { Sandbox } = e2b;

const ids = (sandboxes) => sandboxes.map((each) => each.sandboxId);
const secondsLeft = async (sandbox) => ((await sandbox.getInfo()).endAt - Date.now()) / 1000;
const near = (value, goal) => assert(value <= goal && value > goal - 40, `${value} for ${goal}`);
const refusesCommands = (sandbox) =>
    fails(
        sandbox.commands.run('true', { timeoutMs: 0 }),
        e2b.SandboxNotRunningError ?? e2b.SandboxNotFoundError,
    );
const filesOnly = isCurrent ? { mode: 'filesystem' } : { keepMemory: false };

test('create, info, timeouts, connect and kill', async () => {
    const sandbox = await Sandbox.create({ metadata: { a: 'b' }, envs: { GREETING: 'hi' } });
    assert.match(sandbox.sandboxId, /^[a-z0-9]+$/);
    const { templateId, name, state, metadata, cpuCount, memoryMB, lifecycle } =
        await sandbox.getInfo();
    assert.deepEqual(
        [templateId, name, state, metadata],
        ['default', 'base', 'running', { a: 'b' }],
    );
    assert.deepEqual(
        [cpuCount, memoryMB, lifecycle],
        [1, 1024, { onTimeout: 'kill', autoResume: false }],
    );
    near(await secondsLeft(sandbox), 300);
    await sandbox.setTimeout(100_000);
    near(await secondsLeft(sandbox), 100);
    const again = await Sandbox.connect(sandbox.sandboxId, { timeoutMs: 900_000 });
    await sandbox.connect({ timeoutMs: 5000 });
    near(await secondsLeft(sandbox), 900);
    assert.equal(
        await output(again, 'echo $GREETING $E2B_SANDBOX_ID'),
        `hi ${sandbox.sandboxId}\n`,
    );
    await fails(sandbox.setTimeout(30 * 86_400_000), e2b.SandboxError, 'limits.lifetime');

    assert.deepEqual([await sandbox.isRunning(), await sandbox.kill()], [true, true]);
    assert.deepEqual([await sandbox.isRunning(), await sandbox.kill()], [false, false]);
    await fails(sandbox.getInfo(), e2b.SandboxNotFoundError);
    await fails(Sandbox.connect(sandbox.sandboxId), e2b.SandboxNotFoundError);
    await fails(Sandbox.connect('nothing'), e2b.SandboxNotFoundError);
    const gone = e2b.SandboxNotRunningError ?? e2b.TimeoutError;
    await refusesCommands(sandbox);
    await fails(sandbox.files.read('a'), gone);
    await fails(sandbox.files.list('.'), gone);
});

test('a list has filters, an order and pages', async () => {
    const metadata = { 'a b': 'c&d=%2B+é' };
    const first = await Sandbox.create({ metadata });
    const second = await Sandbox.create('other', { metadata });
    const third = await Sandbox.create({ metadata: { ...metadata, last: '' } });
    await Sandbox.create({ metadata: { 'a b': 'c' } });
    await second.pause();
    const listed = async (query, more) =>
        ids(await Sandbox.list({ query: { metadata, ...query }, ...more }).nextItems());
    assert.deepEqual(await listed(), ids([third, second, first]));
    assert.deepEqual(await listed({ state: ['paused'] }), ids([second]));
    assert.deepEqual(await listed({ metadata: { ...metadata, last: '' } }), ids([third]));
    const pages = Sandbox.list({ query: { metadata, state: ['running'] }, limit: 1 });
    assert.deepEqual([ids(await pages.nextItems()), pages.hasNext], [ids([third]), true]);
    assert.deepEqual([ids(await pages.nextItems()), pages.hasNext], [ids([first]), false]);
    if (!isCurrent) return;
    assert.deepEqual(await listed({}, { order: 'asc' }), ids([first, second, third]));
    assert.deepEqual(await listed({ template: 'base' }), ids([third, first]));
    assert.deepEqual(
        await listed({ startedAfter: (await third.getInfo()).startedAt }),
        ids([third]),
    );
});

test('a pause keeps processes or only files, and has no timeout', async () => {
    const sandbox = await Sandbox.create();
    const cat = await sandbox.commands.run('cat', { background: true, stdin: true });
    await sandbox.files.write('kept', 'text');
    assert.deepEqual([await sandbox.pause(), await sandbox.pause()], [true, false]);
    assert.deepEqual(
        [(await sandbox.getInfo()).state, await sandbox.isRunning()],
        ['paused', false],
    );
    await refusesCommands(sandbox);
    const session = await v1('GET', sessionOf(sandbox));
    assert.equal(session.state, 'suspended');
    assert(Date.parse(session.expires_at) > Date.now() + 86_400_000);

    await sandbox.connect({ timeoutMs: 200_000 });
    near(await secondsLeft(sandbox), 200);
    await sandbox.commands.sendStdin(cat.pid, 'alive');
    await until(() => cat.stdout === 'alive');
    await cat.disconnect();
    await sandbox.pause(filesOnly);
    assert.equal(await stateOf(sandbox), 'hibernated');
    await sandbox.connect();
    assert.deepEqual(
        [await sandbox.commands.list(), await sandbox.files.read('kept')],
        [[], 'text'],
    );
    if (!isCurrent) return;
    await sandbox.pause();
    await sandbox.connect({ onResume: 'reboot' });
    assert.equal((await v1('GET', sessionOf(sandbox))).generation, 3);
});

test('a timeout kills or pauses, and traffic resumes if that was asked for', async () => {
    const create = (lifecycle) => Sandbox.create({ lifecycle });
    const killed = await create();
    const paused = await create({ onTimeout: 'pause' });
    const resuming = await create({ onTimeout: 'pause', autoResume: true });
    const stored = await create({ onTimeout: { action: 'pause', ...filesOnly } });
    const busy = await resuming.commands.run('sleep 600', { background: true, timeoutMs: 0 });
    await Promise.allSettled(
        [killed, paused, resuming, stored].map((each) => each.setTimeout(1000)),
    );
    const states = () => Promise.all([killed, paused, resuming, stored].map(stateOf));
    await until(async () => `${await states()}` === 'ended,suspended,suspended,hibernated');

    await fails(paused.files.read('a'), e2b.TimeoutError);
    assert.equal(await output(resuming, `kill -0 ${busy.pid} && echo on`), 'on\n');
    assert.equal((await resuming.getInfo()).state, 'running');
    near(await secondsLeft(resuming), 300);
    await busy.disconnect();
    await v1('POST', `${sessionOf(paused)}/exec`, { command: 'true' });
    assert(await paused.isRunning());
});

test('snapshots outlive their source, and forks part from it', async () => {
    const source = await Sandbox.create({ metadata: { of: 'source' } });
    const empty = await source.createSnapshot();
    await source.files.write('note', 'old');
    const plain = await source.createSnapshot();
    await source.createSnapshot({ name: 'team/daily' });
    await source.files.write('note', 'new');
    const named = await source.createSnapshot({ name: 'team/daily' });
    assert.deepEqual(named, { snapshotId: 'team/daily:default', names: ['team/daily:default'] });
    const pages = source.listSnapshots({ limit: 2 });
    assert.deepEqual(
        [...(await pages.nextItems()), ...(await pages.nextItems())],
        [named, plain, empty],
    );

    const forks = await source.fork({ count: 2, timeoutMs: 60_000 });
    await forks[0].files.write('note', 'mine');
    const notes = (all) => Promise.all(all.map((each) => each.files.read('note')));
    assert.deepEqual(await notes([source, ...forks]), ['new', 'mine', 'new']);
    await source.pause();
    await fails(source.fork(), e2b.SandboxError, 'paused');
    await source.kill();

    const copies = [await Sandbox.create(plain.snapshotId), await Sandbox.create('team/daily')];
    assert.deepEqual(await notes(copies), ['old', 'new']);
    assert.deepEqual((await copies[0].getInfo()).metadata, {});
    assert(!(await (await Sandbox.create(empty.snapshotId)).files.exists('note')));
    for (const { snapshotId } of [named, plain]) {
        assert(await Sandbox.deleteSnapshot(snapshotId));
        assert(!(await Sandbox.deleteSnapshot(snapshotId)));
        await fails(Sandbox.create(snapshotId), e2b.SandboxError, 'not found');
    }
    assert.deepEqual(await Sandbox.listSnapshots().nextItems(), [empty]);
});

test('metrics show what is in use', async () => {
    const sandbox = await Sandbox.create();
    const hog =
        'import time; a = b"x" * 50_000_000; open("big", "wb").write(a[:9_000_000]); print(1); time.sleep(600)';
    const running = await sandbox.commands.run(`python3 -uc '${hog}'`, { background: true });
    await until(() => running.stdout);
    const [metric] = await sandbox.getMetrics();
    assert(
        metric.memUsed > 50e6 && metric.memUsed < 200e6 && metric.cpuUsedPct > 0,
        JSON.stringify(metric),
    );
    assert(metric.diskUsed > 9e6 && metric.diskUsed < 200e6, JSON.stringify(metric));
    assert.deepEqual([metric.memTotal, metric.diskTotal], [2 ** 30, 2 ** 31]);
    assert.deepEqual(await sandbox.getMetrics({ end: new Date(Date.now() - 60_000) }), []);
    await running.disconnect();
});

test('tenants see only their own, and errors become the right exceptions', async () => {
    await v1('PUT', '/tenants/acme', { max_sessions: 1, templates: ['default'] });
    const keyFor = async (role) =>
        `e2b_${(await v1('POST', '/tenants/acme/tokens', { role })).token}`;
    const [apiKey, viewer] = [await keyFor('member'), await keyFor('viewer')];
    const own = await Sandbox.create({ apiKey });
    const other = await Sandbox.create();
    const { snapshotId } = await other.createSnapshot();
    assert.deepEqual(ids(await Sandbox.list({ apiKey }).nextItems()), ids([own]));
    assert.deepEqual(await Sandbox.listSnapshots({ apiKey }).nextItems(), []);
    assert(!(await Sandbox.kill(other.sandboxId, { apiKey })));
    assert(!(await Sandbox.deleteSnapshot(snapshotId, { apiKey })));
    await fails(Sandbox.create(snapshotId, { apiKey }), e2b.SandboxError, 'not found');
    await fails(Sandbox.create({ apiKey }), e2b.RateLimitError, 'max_sessions');
    await fails(Sandbox.create('other', { apiKey }), e2b.SandboxError, 'may not use');
    await fails(Sandbox.create({ apiKey: 'e2b_0123' }), e2b.AuthenticationError);
    await fails(Sandbox.connect(own.sandboxId, { apiKey: viewer }), e2b.SandboxError, 'viewer');
    const seen = await send(`/sandboxes/${own.sandboxId}`, { headers: { 'X-API-Key': viewer } });
    assert.doesNotMatch(seen.text, /AccessToken/);
    assert.equal(seen.json().sandboxID, own.sandboxId);
    const borrowed = { 'E2b-Sandbox-Id': other.sandboxId, 'X-Access-Token': own.envdAccessToken };
    assert.equal((await send('/health', { headers: borrowed })).status, 401);
});

test('what is not offered is refused by name', async () => {
    await fails(Sandbox.create('nothing'), e2b.SandboxError, "template 'nothing' not found");
    await fails(Sandbox.create({ mcp: { exa: {} } }), e2b.SandboxError, 'not offer mcp');
    await fails(Sandbox.create({ volumeMounts: { '/a': 'b' } }), e2b.SandboxError, 'volumeMounts');
    await fails(e2b.Volume.create('a'), Error, 'not offer volumes');
    await fails(e2b.Template.build(e2b.Template().fromBaseImage(), 'a'), Error, 'template builds');
    assert.deepEqual(
        [await e2b.Template.exists('other'), await e2b.Template.exists('a')],
        [true, false],
    );
    const sandbox = await Sandbox.create();
    await fails(
        sandbox.commands.run('id', { user: 'root' }),
        e2b.AuthenticationError,
        "user 'root'",
    );
    await fails(sandbox.files.read('a', { user: 'root' }), e2b.AuthenticationError, "user 'root'");
    if (!isCurrent) return;
    await fails(sandbox.createSnapshot({ mode: 'full' }), e2b.SandboxError, 'memory');
    const once = () => Sandbox.create({ idempotencyKey: 'once' });
    assert.equal((await once()).sandboxId, (await once()).sandboxId);
});
