// Starts a daemon and an n8n in a temporary folder, and leaves nothing of them.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';

export const PATIENCE_MS = 120_000;

const [warmbox, n8n] = process.argv.slice(2);
const folder = fs.mkdtempSync(join(tmpdir(), 'warmbox-n8n-'));
const children = new Set();

const path = (name) => join(folder, name);

export const read = (name) => (fs.existsSync(path(name)) ? fs.readFileSync(path(name), 'utf8') : '');

export function write(name, text) {
    fs.writeFileSync(path(name), text, { mode: 0o600 });
    return path(name);
}

// Each leads a process group, so that n8n's task runner can be ended with it.
function start(log, [program, ...args], env) {
    const output = fs.openSync(path(log), 'a');
    const stdio = ['ignore', output, output];
    const child = spawn(program, args, { cwd: folder, env, stdio, detached: true });
    fs.closeSync(output);
    children.add(child);
    return child.on('exit', () => children.delete(child));
}

async function until(child, log, condition) {
    const deadline = Date.now() + PATIENCE_MS;
    while (!(await condition().catch(() => false))) {
        if (!children.has(child) || Date.now() > deadline)
            throw new Error(`it did not start:\n${read(log)}`);
        await pause(100);
    }
}

// Both are held until both are known, so they differ.
async function twoFreePorts() {
    const servers = [createServer(), createServer()];
    await Promise.all(servers.map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
    const ports = servers.map((server) => server.address().port);
    await Promise.all(servers.map((server) => once(server.close(), 'close')));
    return ports;
}

// The secrets that `yaml` names must have been written.
export async function startDaemon(yaml) {
    const native = { type: 'native', cgroup_root: process.env.WARMBOX_TEST_CGROUP };
    const config = write(
        'warmbox.yaml',
        `${yaml}\nlisten: 127.0.0.1:0\nmetrics_listen: off\nstate_dir: ${path('state')}\n` +
            `providers: ${JSON.stringify({ native })}\n`,
    );
    const child = start('daemon.log', [warmbox, 'serve', '--config', config]);
    const url = () => read('state/url').trim();
    await until(child, 'daemon.log', async () => (await fetch(`${url()}/readyz`)).ok);
    const stop = () => child.kill() && once(child, 'exit');
    const running = () => children.has(child);
    return { url: url(), adminToken: read('state/token').trim(), stop, running };
}

// Imports and publishes through n8n's command line. Gives the address of its webhooks.
export async function startN8n(credentials, workflows) {
    const [port, brokerPort] = await twoFreePorts();
    const env = {
        PATH: process.env.PATH,
        HOME: folder,
        TMPDIR: folder,
        NODE_OPTIONS: `--import ${new URL('loopback.mjs', import.meta.url)}`,
        REFUSED_LOG: path('refused.log'),
        N8N_LOG_LEVEL: 'warn',
        N8N_LISTEN_ADDRESS: '127.0.0.1',
        N8N_PORT: port,
        N8N_RUNNERS_BROKER_LISTEN_ADDRESS: '127.0.0.1',
        N8N_RUNNERS_BROKER_PORT: brokerPort,
        N8N_DIAGNOSTICS_ENABLED: false,
        N8N_VERSION_NOTIFICATIONS_ENABLED: false,
        N8N_VERSION_NOTIFICATIONS_WHATS_NEW_ENABLED: false,
        N8N_TEMPLATES_ENABLED: false,
        N8N_DYNAMIC_BANNERS_ENABLED: false,
        N8N_PERSONALIZATION_ENABLED: false,
        N8N_LICENSE_AUTO_RENEW_ENABLED: false,
        N8N_COMMUNITY_PACKAGES_ENABLED: false,
        N8N_DISABLED_MODULES: 'community-packages,mcp-registry,instance-ai,agents',
    };
    const run = async (...args) => {
        const [status] = await once(start('n8n.log', [process.execPath, n8n, ...args], env), 'exit');
        if (status !== 0) throw new Error(`n8n ${args[0]} failed:\n${read('n8n.log')}`);
    };
    await run('import:credentials', '--input', write('credentials.json', JSON.stringify(credentials)));
    await run('import:workflow', '--input', write('workflows.json', JSON.stringify(workflows)));
    for (const { id } of workflows) await run('publish:workflow', '--id', id);

    const url = `http://127.0.0.1:${port}`;
    const child = start('n8n.log', [process.execPath, n8n, 'start'], env);
    await until(child, 'n8n.log', async () => (await fetch(`${url}/healthz/readiness`)).ok);
    for (const { webhookId, parameters } of workflows.flatMap(({ nodes }) => nodes)) {
        const knock = () => fetch(`${url}/webhook/${parameters.path}`, { method: 'POST' });
        if (webhookId) await until(child, 'n8n.log', async () => (await knock()).status !== 404);
    }
    return `${url}/webhook`;
}

// A daemon that was just killed may hold its lock for a moment longer.
function purge() {
    const deadline = Date.now() + 10_000;
    for (;;) {
        const { status, stderr } = spawnSync(warmbox, ['purge', '--config', path('warmbox.yaml')]);
        if (status === 0) return true;
        if (Date.now() < deadline) continue;
        console.error(`purge failed, so ${folder} stays: ${stderr}`);
        return false;
    }
}

process.on('exit', () => {
    for (const { pid } of children) process.kill(-pid, 'SIGKILL');
    if (!fs.existsSync(path('state')) || purge())
        fs.rmSync(folder, { recursive: true, maxRetries: 5 });
    else process.exitCode = 1;
});
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(1));
