// The list of sessions.
import type { Session } from './api';
import { html } from './dom';
import { dollars, duration } from './format';
import { now } from './model';
import type { Model } from './model';
import { badge, button, choices, labels, table } from './parts';

const FILTERS: [string, string][] = [
    ['', 'Live'],
    ['running', 'Running'],
    ['suspended', 'Suspended'],
    ['hibernated', 'Hibernated'],
    ['ended', 'Ended'],
];
const HEADINGS = [
    'Session',
    'State',
    'Tenant.wide',
    'Template.wide',
    'Labels.wide',
    'Age.number.wide',
    'Cost.number',
];

function row(session: Session, model: Model): HTMLElement {
    const { id } = session;
    const name = [html('span.wide', {}, id.slice(0, -8)), id.slice(-8)];
    return html(
        id === model.detail?.id ? 'tr.chosen' : 'tr',
        { 'data-action': 'open', 'data-value': id },
        html('td', {}, button('open', id, name, { class: 'id', 'aria-label': id })),
        html('td', {}, badge(session.state), session.save_error !== null && badge('unsaved')),
        html('td.wide', {}, session.tenant),
        html('td.wide', {}, session.template, html('span.quiet', {}, ` on ${session.provider}`)),
        html('td.labels.wide', {}, labels(session.labels)),
        html('td.number.wide', {}, duration(now(model) - Date.parse(session.created_at))),
        html('td.number', {}, dollars(session.cost_usd)),
    );
}

export function sessionsView(model: Model): HTMLElement {
    const { sessions, next_cursor: next } = model.page;
    const filter = html('input', {
        type: 'search',
        name: 'label',
        placeholder: 'label, as key=value',
        'aria-label': 'Label',
    });
    return html(
        'section.card.sessions',
        { 'aria-label': 'Session list' },
        html(
            'div.bar',
            {},
            html('h2', {}, 'Sessions'),
            choices('state', 'State', FILTERS, model.state),
            filter,
        ),
        table(
            HEADINGS,
            sessions.map((session) => row(session, model)),
            'No sessions here.',
        ),
        html(
            'div.bar.pages',
            { hidden: next === null && model.cursors.length === 0 },
            button('older', '', 'Older', { disabled: model.cursors.length === 0 }),
            button('newer', next ?? '', 'Newer', { disabled: next === null }),
        ),
    );
}
