// What the scripts share. The first argument of one for E2B names the package of its SDK.
import assert from 'node:assert/strict';
import http from 'node:http';
import { setTimeout as pause } from 'node:timers/promises';

export const daemon = new URL(process.env.WARMBOX_URL);
export const token = process.env.WARMBOX_TOKEN;
export const isCurrent = process.argv[2] === 'e2b';

/** Gives the condition's first truthy value. */
export async function until(condition) {
    for (const giveUp = Date.now() + 60_000; ; await pause(25)) {
        const value = await condition();
        if (value) return value;
        assert(Date.now() < giveUp, `never true: ${condition}`);
    }
}

/** Unlike fetch, it lets the caller name the Host, and follows nothing. */
export function send(path, { body, ...options } = {}) {
    return new Promise((resolve, reject) => {
        const request = http.request(daemon, { path, ...options }, (reply) => {
            reply.toArray().then((chunks) => {
                const bytes = Buffer.concat(chunks);
                const { statusCode: status, headers } = reply;
                resolve({
                    status,
                    headers,
                    bytes,
                    text: `${bytes}`,
                    json: () => JSON.parse(bytes),
                });
            }, reject);
        });
        request.on('error', reject).end(body);
    });
}

export async function v1(method, path, body) {
    const headers = { Authorization: `Bearer ${token}` };
    const reply = await send(`/v1${path}`, { method, headers, body: JSON.stringify(body) });
    assert(reply.status < 300, reply.text);
    return reply.text && reply.json();
}

export const sessionOf = (sandbox) => `/sessions/s-${sandbox.sandboxId}`;
export const stateOf = async (sandbox) => (await v1('GET', sessionOf(sandbox))).state;
export const output = async (sandbox, command, options) =>
    (await sandbox.commands.run(command, options)).stdout;

/** Checks the class, and words of the message. */
export const fails = (promise, kind, words = '') =>
    assert.rejects(promise, (error) => {
        assert(error instanceof kind, `${error.stack}`);
        assert(error.message.includes(words), error.message);
        return true;
    });
