import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fails, isCurrent, output, sessionOf, until, v1 } from './scene.mjs';

const e2b = await import(process.argv[2]);
const sandbox = await e2b.Sandbox.create({ envs: { A: 'of sandbox', B: 'of sandbox' } });
const { commands, pty, git } = sandbox;
const background = (command, options) => commands.run(command, { background: true, ...options });

test('a command gives its output, its status and its surroundings', async () => {
    assert.equal(
        await output(sandbox, 'pwd; whoami; echo $A, $B', { envs: { B: 'own' } }),
        '/home/user\nuser\nof sandbox, own\n',
    );
    assert.equal(
        await output(sandbox, 'pwd; cat', { cwd: '/workspace', user: 'user' }),
        '/workspace\n',
    );
    const failed = await commands.run('echo é; echo no >&2; exit 3').catch((error) => error);
    assert(failed instanceof e2b.CommandExitError);
    assert.deepEqual(
        [failed.exitCode, failed.error, failed.stdout, failed.stderr],
        [3, 'exit status 3', 'é\n', 'no\n'],
    );
    await fails(commands.run('true', { cwd: 'missing' }), e2b.InvalidArgumentError, 'missing');
    let streamed = 0;
    await commands.run('head -c 9M /dev/zero', { onStdout: (text) => (streamed += text.length) });
    assert.equal(streamed, 9 * 2 ** 20);
});

test('a timeout kills it, and so does the cap of the template', async () => {
    await fails(commands.run('sleep 600', { timeoutMs: 1000 }), e2b.TimeoutError);
    await until(async () => (await commands.list()).length === 0);
    const capped = await e2b.Sandbox.create('other');
    const server = await capped.commands.run('sleep 600', { background: true, timeoutMs: 0 });
    await fails(capped.commands.run('sleep 600'), e2b.TimeoutError, 'limits.command');
    assert(await server.kill());
});

test('a background command is listed, fed, joined again and killed', async () => {
    const cat = await background('cat', { stdin: true, envs: { C: 'c' }, cwd: '/tmp' });
    assert.deepEqual(await commands.list(), [
        {
            pid: cat.pid,
            cmd: '/bin/bash',
            args: ['-l', '-c', 'cat'],
            envs: { C: 'c' },
            cwd: '/tmp',
        },
    ]);
    await commands.sendStdin(cat.pid, 'one');
    await until(() => cat.stdout === 'one');
    await cat.disconnect();
    const joined = await commands.connect(cat.pid);
    await commands.sendStdin(cat.pid, 'two');
    await commands.closeStdin(cat.pid);
    assert.equal((await joined.wait()).stdout, 'two');
    assert.equal((await (await commands.connect(cat.pid)).wait()).exitCode, 0);
    await fails(commands.sendStdin(cat.pid, 'late'), e2b.NotFoundError);

    const sleeper = await background('echo $$; exec sleep 600');
    await until(() => sleeper.stdout === `${sleeper.pid}\n`);
    await fails(commands.sendStdin(sleeper.pid, 'unwanted'), e2b.SandboxError, 'not open');
    assert(await commands.kill(sleeper.pid));
    await fails(sleeper.wait(), e2b.CommandExitError, 'signal: killed');
    assert.deepEqual([await sleeper.kill(), await commands.kill(999_999)], [false, false]);
    await fails(commands.connect(999_999), e2b.NotFoundError);
});

if (isCurrent)
    test('a stream of input arrives whole and in order', async () => {
        const counter = await background('uniq -c', { stdin: true });
        const input = commands.streamInput(counter.pid);
        for (const line of ['a\n', 'b\n']) await input.send(line.repeat(400_000));
        await input.close();
        await commands.closeStdin(counter.pid);
        assert.match((await counter.wait()).stdout, /^ *400000 a\n *400000 b\n$/);
        await fails(commands.streamInput(999_999).close(), e2b.NotFoundError);
    });

test('a terminal has a size, and can be joined again', async () => {
    let screen = '';
    const onData = (bytes) => void (screen += Buffer.from(bytes));
    const shell = await pty.create({ cols: 100, rows: 30, onData });
    const type = async (line, answer) => {
        await pty.sendInput(shell.pid, Buffer.from(`${line}\n`));
        await until(() => screen.includes(answer));
    };
    await type('echo $TERM $(stty size)', 'xterm-256color 30 100');
    await type('echo mode=$(stty -a | grep -o -- "-*iutf8")', 'mode=iutf8');
    await pty.resize(shell.pid, { cols: 50, rows: 10 });
    await shell.disconnect();
    const joined = await pty.connect(shell.pid, { onData });
    await type('stty size', '10 50');
    await type('exit 7', 'logout');
    await fails(joined.wait(), e2b.CommandExitError, 'exit status 7');
    assert(await pty.kill((await pty.create({ cols: 80, rows: 24, onData })).pid));
});

test('git commits, pushes and clones', async () => {
    await git.configureUser('Tester', 'tester@example.com');
    await git.init('/tmp/origin', { bare: true, initialBranch: 'main' });
    await git.init('/home/user/work', { initialBranch: 'main' });
    await sandbox.files.write('work/file', 'text');
    assert.equal((await git.status('/home/user/work')).untrackedCount, 1);
    await git.add('/home/user/work');
    await git.commit('/home/user/work', "it's a start");
    await git.remoteAdd('/home/user/work', 'origin', '/tmp/origin');
    await git.push('/home/user/work', { remote: 'origin', branch: 'main', setUpstream: true });
    await git.clone('/tmp/origin', { path: '/workspace/copy' });
    await git.createBranch('/workspace/copy', 'side');
    assert.deepEqual(await git.branches('/workspace/copy'), {
        branches: ['main', 'side'],
        currentBranch: 'side',
    });
    assert.equal(await sandbox.files.read('/workspace/copy/file'), 'text');
});

test('what has returned outlives a crash, and a kill ends a wait', async () => {
    await commands.run('echo kept >note');
    const lost = await background('sleep 600');
    process.kill((await v1('GET', sessionOf(sandbox))).sandbox.pid, 'SIGKILL');
    await fails(lost.wait(), e2b.TimeoutError, 'was lost');
    assert.equal(await output(sandbox, 'cat note'), 'kept\n');
    const cut = await background('sleep 600');
    assert(cut.pid > 300, 'an old handle is unlikely to name a new command');
    await sandbox.kill();
    await fails(cut.wait(), e2b.SandboxNotRunningError ?? e2b.TimeoutError, 'was not found');
});
