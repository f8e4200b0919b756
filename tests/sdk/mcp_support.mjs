// The words that mcp.mjs is written in.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as pause } from 'node:timers/promises';

const { WARMBOX, WARMBOX_URL, WARMBOX_TOKEN } = process.env;

export async function api(method, path, body) {
    const headers = { authorization: `Bearer ${WARMBOX_TOKEN}` };
    const reply = await fetch(`${WARMBOX_URL}/v1${path}`, {
        method,
        headers,
        body: JSON.stringify(body),
    });
    const text = await reply.text();
    assert.ok(reply.ok, text);
    return text && JSON.parse(text);
}

export const sessions = async () => (await api('GET', '/sessions')).sessions;

export async function running(id) {
    const { execs } = await api('GET', `/sessions/${id}/execs`);
    return execs.filter(({ status }) => status === 'running').length;
}

// The test that runs the script has the deadline.
export async function until(condition) {
    while (!(await condition())) await pause(10);
}

export const textOf = ({ content }) => content.map(({ text }) => text).join('');

// The SDK's client, with `ok` and `fails`, which call a tool and give its text.
export async function connect(...options) {
    const { Client } = await import('@modelcontextprotocol/sdk/client/index.js');
    const { StdioClientTransport } = await import('@modelcontextprotocol/sdk/client/stdio.js');
    const client = new Client({ name: 'tests', version: '1' });
    client.onerror = (error) => {
        // A report of progress can be overtaken by the result that follows it.
        if (!/progress notification/.test(error.message)) process.nextTick(assert.ifError, error);
    };
    await client.connect(
        new StdioClientTransport({ command: WARMBOX, args: ['mcp', ...options], env: process.env }),
    );
    const call = (name, input, settings) =>
        client.callTool({ name, arguments: input }, undefined, settings);
    const expecting =
        (isError) =>
        async (...request) => {
            const result = await call(...request);
            assert.equal(result.isError, isError, textOf(result));
            return textOf(result);
        };
    return { client, call, ok: expecting(false), fails: expecting(true) };
}

// A server with no client, for what the SDK would never send or do.
export function bare(options = [], env = {}) {
    const child = spawn(WARMBOX, ['mcp', ...options], {
        env: { ...process.env, ...env },
        stdio: ['pipe', 'pipe', 'inherit'],
    });
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    const next = async () => JSON.parse((await lines.next()).value ?? 'null');
    const send = (line) => child.stdin.write(`${line}\n`);
    const ask = (line) => (send(line), next());
    return { child, next, send, ask, status: once(child, 'exit').then(([code]) => code) };
}

// With the id last, as the SDK has it.
export const request = (id, method, params) =>
    JSON.stringify({ method, params, jsonrpc: '2.0', id });
export const toolCall = (id, name, input) => request(id, 'tools/call', { name, arguments: input });
