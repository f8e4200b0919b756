// One session: its facts, what can be done with it, and its timeline.
import type { Session, SessionEvent } from './api';
import { html, svg } from './dom';
import { clock, dollars, duration, words } from './format';
import { now } from './model';
import type { Detail, Model } from './model';
import { badge, button, labels } from './parts';

const SHOWN_EVENTS = 200;
const STATES = ['running', 'suspended', 'hibernated', 'restoring'];
const COMMON_FIELDS = ['id', 'at', 'type', 'session', 'tenant', 'command', 'exec', 'token'];

const stateOf = (event: SessionEvent): string | undefined =>
    STATES.find((state) => event.type === `session.${state}`);

function facts(session: Session, time: number): HTMLElement {
    const pairs = [
        ['Tenant', session.tenant],
        ['Template', `${session.template} on ${session.provider}`],
        ['Cost', dollars(session.cost_usd)],
        ['Generation', String(session.generation)],
        session.end_reason
            ? ['Ended as', words(session.end_reason)]
            : ['Expires in', duration(Date.parse(session.expires_at) - time)],
        ...(session.save_error ? [['Not saved', session.save_error]] : []),
    ];
    return html(
        'dl',
        {},
        pairs.map(([name, value]) => [html('dt', {}, name), html('dd', {}, value)]),
    );
}

function actions({ confirming = false, busy = false }: Detail, { state }: Session): HTMLElement {
    const offer = (action: string, text: string, from: string[]): HTMLElement =>
        button('act', action, text, { disabled: busy || !from.includes(state) });
    const offers = confirming
        ? [
              html('span', {}, 'Delete it with its files?'),
              button('confirm', '', 'Keep'),
              button('act', 'delete', 'Yes, delete', { class: 'danger', disabled: busy }),
          ]
        : [
              offer('suspend', 'Suspend', ['running']),
              offer('hibernate', 'Hibernate', ['running', 'suspended']),
              offer('resume', 'Resume', ['suspended', 'hibernated']),
              button('confirm', 'yes', 'Delete', { class: 'danger', disabled: state === 'ended' }),
          ];
    return html('div.bar', {}, offers);
}

// Each state as a stretch of its life.
function ribbon(events: SessionEvent[], end: number): Element {
    const changes = events.filter(stateOf);
    const start = Date.parse(changes[0]?.at ?? '');
    const stretches = changes.map((event, index) => {
        const from = Date.parse(event.at);
        const next = changes[index + 1];
        const length = Math.max((next ? Date.parse(next.at) : end) - from, 0);
        const state = stateOf(event) ?? '';
        const scale = 100 / Math.max(end - start, 1);
        return svg(
            'rect',
            { class: state, x: (from - start) * scale, width: length * scale, height: 1 },
            svg('title', {}, `${state} for ${duration(length)}`),
        );
    });
    return svg(
        'svg',
        { class: 'ribbon', viewBox: '0 0 100 1', preserveAspectRatio: 'none' },
        stretches,
    );
}

function particulars(event: SessionEvent): string {
    return Object.entries(event)
        .filter(
            ([name, value]) =>
                !COMMON_FIELDS.includes(name) && value !== null && JSON.stringify(value) !== '[]',
        )
        .map(
            ([name, value]) =>
                `${words(name)} ${typeof value === 'string' ? value : JSON.stringify(value)}`,
        )
        .join(', ');
}

function eventItem(event: SessionEvent): HTMLElement {
    const isBad = /crashed|failed|denied|warning/.test(event.type);
    return html(
        `li.${stateOf(event) ?? (isBad ? 'failed' : 'plain')}`,
        {},
        html('time', { datetime: event.at, title: event.at }, clock(Date.parse(event.at))),
        html('b', {}, event.type),
        typeof event.command === 'string' && html('code', {}, event.command),
        html('bdi.quiet', {}, particulars(event)),
    );
}

export function detailView(model: Model): HTMLElement {
    const { detail } = model;
    const session = detail?.session;
    if (!detail || !session) return html('aside', { hidden: true });
    const end = session.ended_at ? Date.parse(session.ended_at) : now(model);
    return html(
        'aside',
        { 'aria-label': 'Session' },
        html(
            'div.bar',
            {},
            html('h2.id', {}, session.id),
            badge(session.state),
            button('open', '', 'Close'),
        ),
        actions(detail, session),
        html('p.refusal', { role: 'alert', hidden: !detail.refusal }, detail.refusal),
        facts(session, now(model)),
        html('p', {}, labels(session.labels)),
        html('h2', {}, 'Timeline'),
        ribbon(detail.events, end),
        html('ol.timeline', {}, detail.events.slice(-SHOWN_EVENTS).reverse().map(eventItem)),
    );
}
