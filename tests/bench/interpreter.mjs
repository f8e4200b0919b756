// For each template that a line of input names: creates a sandbox, imports pandas in it, and prints
// the microseconds that those took and whether the claim was warm.
import assert from 'node:assert/strict';
import { createInterface } from 'node:readline';
import { Sandbox } from '@e2b/code-interpreter';
import { sessionOf, v1 } from '../sdk/scene.mjs';

for await (const template of createInterface(process.stdin)) {
    const began = performance.now();
    const sandbox = await Sandbox.create(template);
    const { error, executionCount } = await sandbox.runCode('import pandas');
    const elapsed = Math.round((performance.now() - began) * 1000);

    assert.deepEqual({ error, executionCount }, { error: undefined, executionCount: 1 });
    const { warm } = await v1('GET', sessionOf(sandbox));
    await sandbox.kill();
    console.log(elapsed, warm ? 'warm' : 'cold');
}
