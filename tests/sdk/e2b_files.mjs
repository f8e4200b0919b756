import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { fails, output, send, until } from './scene.mjs';

const e2b = await import(process.argv[2]);
const sandbox = await e2b.Sandbox.create();
const { files } = sandbox;
const paths = (entries) => entries.map((entry) => entry.path);

test('every way to write gives the bytes back', async () => {
    const bytes = randomBytes(1_500_000);
    const ways = [{}, { useOctetStream: true }, { gzip: true }];
    for (const way of ways) {
        const { name, path, type } = await files.write('a/../b/c "é".bin', new Blob([bytes]), way);
        assert.deepEqual([name, path, type], ['c "é".bin', '/home/user/b/c "é".bin', 'file']);
        assert(bytes.equals(await files.read('~/b/c "é".bin', { format: 'bytes', ...way })));
        await files.write('empty', '', way);
        assert.equal(await files.read('empty'), '');
    }
    await files.write('streamed', new Blob([bytes]).stream());
    assert(
        bytes.equals(
            Buffer.from(
                await new Response(
                    await files.read('streamed', { format: 'stream' }),
                ).arrayBuffer(),
            ),
        ),
    );
    const several = [
        { path: '/tmp/x"; y', data: '\r\n--' },
        { path: 'ü/2', data: '' },
    ];
    assert.deepEqual(paths(await files.write(several)), ['/tmp/x"; y', '/home/user/ü/2']);
    assert.equal(await output(sandbox, 'cat /tmp/x* ü/2'), '\r\n--');

    const slashed = ['/tmp/a\\\\b', '/tmp/c\\'];
    assert.deepEqual(
        paths(await files.write(slashed.map((path) => ({ path, data: '' })))),
        slashed,
    );

    await fails(files.read('missing'), e2b.FileNotFoundError);
    await fails(files.read('/tmp'), e2b.InvalidArgumentError);
    await fails(files.write('/usr/file', 'text'), e2b.SandboxError, 'Read-only');
    const small = await e2b.Sandbox.create('other');
    await fails(
        small.files.write('big', new Blob([new Uint8Array(80e6)]), { gzip: true }),
        e2b.NotEnoughSpaceError,
    );
    assert(!(await small.files.exists('big')));
});

test('entries are described, listed, moved and removed', async () => {
    assert.deepEqual([await files.makeDir('t/a/deep'), await files.makeDir('t/a')], [true, false]);
    const metadata = { owner: 'me', 'x-y': 'a=b' };
    assert.deepEqual((await files.write('t/b', 'text', { metadata })).metadata, metadata);
    await sandbox.commands.run('ln -s b t/link; touch -d 2020-01-01T00:00:00Z t/b');
    assert.deepEqual(await files.getInfo('t/b'), {
        name: 'b',
        path: '/home/user/t/b',
        type: 'file',
        size: 4,
        mode: 0o644,
        permissions: '-rw-r--r--',
        owner: 'user',
        group: 'user',
        modifiedTime: new Date('2020-01-01'),
        symlinkTarget: undefined,
        metadata,
    });
    assert.equal((await files.getInfo('t/link')).symlinkTarget, '/home/user/t/b');
    const below = async (folder, depth) =>
        paths(await files.list(folder, { depth })).map((path) => path.split('/t/')[1]);
    assert.deepEqual(await below('t'), ['a', 'b', 'link']);
    assert.deepEqual(await below('t', 2), ['a', 'a/deep', 'b', 'link']);
    assert(paths(await files.list('/')).includes('/workspace'));
    await fails(files.list('t/b'), e2b.InvalidArgumentError);
    await fails(files.makeDir('t/b'), e2b.InvalidArgumentError);
    await fails(files.list('missing'), e2b.FileNotFoundError);
    await fails(files.rename('missing', 'other'), e2b.FileNotFoundError);

    assert.equal((await files.rename('t/b', 't/new/c')).path, '/home/user/t/new/c');
    assert.deepEqual((await files.rename('t/new/c', '/tmp/c')).metadata, metadata);
    await sandbox.commands.run('touch t/shut; chmod 0 t/shut');
    await fails(files.rename('t', '/workspace/t'), e2b.SandboxError, 'shut: Permission denied');
    await files.remove('t/shut');
    await files.rename('t', '/workspace/t');
    assert.deepEqual(await below('/workspace/t', 9), ['a', 'a/deep', 'link', 'new']);
    assert.equal((await files.write('/tmp/c', 'other')).metadata, undefined);
    assert.equal((await files.getInfo('/tmp/c')).metadata, undefined);
    await files.remove('/workspace/t');
    await files.remove('/workspace/t');
    await fails(files.remove(''), e2b.InvalidArgumentError);
    assert.deepEqual(
        await Promise.all(
            ['t', '/workspace/t', '/tmp/c', '/tmp/c/d'].map((path) => files.exists(path)),
        ),
        [false, false, true, false],
    );
});

test('a watch tells of each change, and of nothing of ours', async () => {
    await files.write('w/old', 'text');
    const [flat, deep] = [[], []];
    const watches = [
        await files.watchDir('w', ({ type, name }) => flat.push(`${type} ${name}`)),
        await files.watchDir('w', (event) => deep.push(event), {
            recursive: true,
            includeEntry: true,
        }),
    ];
    await files.write('w/old', 'more');
    await files.write('w/new', 'text');
    await files.write('w/sub/dir/file', 'inner');
    await until(() => flat.includes('create sub'));
    await sandbox.commands.run('cd w; chmod +x old; mv old moved; rm new');
    await until(() => flat.includes('remove new'));
    assert.deepEqual(flat, [
        'write old',
        'create new',
        'write new',
        'create sub',
        'chmod old',
        'rename old',
        'create moved',
        'remove new',
    ]);
    const inner = await until(() =>
        deep.find(({ type, name }) => type === 'write' && name === 'sub/dir/file'),
    );
    assert.deepEqual([inner.entry.path, inner.entry.size], ['/home/user/w/sub/dir/file', 5]);
    await Promise.all(watches.map((watch) => watch.stop()));
    await fails(
        files.watchDir('missing', () => {}),
        e2b.FileNotFoundError,
    );
    await fails(
        files.watchDir('w/moved', () => {}),
        e2b.InvalidArgumentError,
    );
});

test('a watch can be polled, as the synchronous Python SDK does', async () => {
    const headers = {
        'E2b-Sandbox-Id': sandbox.sandboxId,
        'X-Access-Token': sandbox.envdAccessToken,
        'Content-Type': 'application/json',
    };
    const ask = async (method, message) =>
        (
            await send(`/filesystem.Filesystem/${method}`, {
                method: 'POST',
                headers,
                body: JSON.stringify(message),
            })
        ).json();
    const watcher = await ask('CreateWatcher', { path: '/workspace' });
    await files.makeDir('/workspace/polled');
    const first = await until(async () => (await ask('GetWatcherEvents', watcher)).events[0]);
    assert.deepEqual(first, { name: 'polled', type: 'EVENT_TYPE_CREATE' });
    assert.deepEqual(await ask('RemoveWatcher', watcher), {});
    assert.equal((await ask('GetWatcherEvents', watcher)).code, 'not_found');
    await ask('CreateWatcher', { path: '/workspace' }); // left for the daemon's end to clear
});

test('a signed link does one thing, until it expires', async () => {
    const body = new FormData();
    body.append('file', new Blob(['<script>alert(1)</script>']), 'ignored');
    const upload = await sandbox.uploadUrl('page.html', { useSignatureExpiration: 600 });
    assert.equal((await fetch(upload, { method: 'POST', body })).status, 200);
    const link = await sandbox.downloadUrl('page.html');
    const reply = await fetch(link);
    assert.equal(await reply.text(), '<script>alert(1)</script>');
    assert.equal(reply.headers.get('Content-Type'), 'application/octet-stream');
    assert.match(reply.headers.get('Content-Disposition'), /^attachment/);
    const expired = await sandbox.downloadUrl('page.html', { useSignatureExpiration: -10 });
    assert.equal((await (await fetch(expired)).json()).message, 'signature is already expired');
    const misuses = [
        fetch(upload),
        fetch(link, { method: 'POST', body }),
        fetch(link.replace('page.html', 'empty')),
        fetch(expired.replace(/expiration=\d/, 'expiration=9')),
        fetch(link.replace(/&signature.*/, '')),
    ];
    for (const misuse of await Promise.all(misuses)) assert.equal(misuse.status, 401);
});
