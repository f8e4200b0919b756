// Loaded into n8n. A connection to anything but loopback is refused before its name is looked up,
// and is written to REFUSED_LOG, so that a call home which no setting turned off fails the check.
import { appendFileSync } from 'node:fs';
import { Socket } from 'node:net';

const connect = Socket.prototype.connect;

Socket.prototype.connect = function (...args) {
    const [first, second] = args.flat();
    const host = typeof first === 'object' ? first.host : second;
    if (typeof host !== 'string' || ['127.0.0.1', 'localhost'].includes(host))
        return connect.apply(this, args);
    appendFileSync(process.env.REFUSED_LOG, `${host}\n`);
    process.nextTick(() => this.destroy(new Error(`${host} is not loopback`)));
    return this;
};
