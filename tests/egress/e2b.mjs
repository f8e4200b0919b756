// E2B's network settings, against the hosts of rig.h.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fails, output } from '../sdk/scene.mjs';

const { ALL_TRAFFIC, Sandbox, SandboxError } = await import(process.argv[2]);
const [OPEN, API, DENIED] = ['open', 'api', 'denied'].map((name) => `${name}.example.com`);
const curl = (host) => `curl -fs --cacert $NODE_EXTRA_CA_CERTS https://${host}/ >/dev/null`;
const reached = (sandbox) =>
    output(sandbox, `${[OPEN, API].map((host) => `${curl(host)} && echo ${host}; `).join('')}:`);

test('allowOut and denyOut narrow the template, and never widen it', async () => {
    const sandbox = await Sandbox.create({ network: { allowOut: [OPEN], denyOut: [ALL_TRAFFIC] } });
    assert.equal(await reached(sandbox), `${OPEN}\n`);
    assert.deepEqual((await sandbox.getInfo()).network.allowOut, [OPEN]);
    await fails(
        sandbox.commands.run(curl(API)),
        SandboxError,
        `egress to ${API}:443 is not allowed`,
    );
    await sandbox.updateNetwork({});
    assert.equal(await reached(sandbox), `${OPEN}\n${API}\n`);
    await sandbox.updateNetwork({ allowInternetAccess: false });
    assert.equal(await reached(sandbox), '');
    assert.equal((await sandbox.getInfo()).allowInternetAccess, false);
    assert.equal(await reached(await Sandbox.create({ allowInternetAccess: false })), '');

    const refused = (network, words) => fails(sandbox.updateNetwork(network), SandboxError, words);
    await refused({ allowOut: [DENIED], denyOut: [ALL_TRAFFIC] }, 'not within templates.default');
    await refused({ allowOut: ['*.example.com'], denyOut: [ALL_TRAFFIC] }, 'not within');
    await refused({ allowOut: [OPEN] }, 'unless denyOut');
    await refused({ allowOut: ['192.0.2.0/24'], denyOut: [ALL_TRAFFIC] }, 'not offer ranges');
    await refused({ denyOut: ['192.0.2.1'] }, 'not offer denials');
});

test("a rule's header becomes the secret of the template's credential", async () => {
    const rules = (host, headers) => ({
        network: { rules: { [host]: [{ transform: { headers } }] } },
    });
    await fails(
        Sandbox.create(rules(OPEN, { Authorization: 'Bearer a' })),
        SandboxError,
        'needs a credential',
    );
    await fails(
        Sandbox.create(rules(API, { Authorization: 'Token a' })),
        SandboxError,
        'needs a credential',
    );
    const sandbox = await Sandbox.create(
        rules(API, { authorization: `Bearer ${process.argv[3]}` }),
    );
    await sandbox.commands.run(curl(API));
    assert(!JSON.stringify(await sandbox.getInfo()).includes(process.argv[3]));
});
