// The header, what needs attention, the pools and the money.
import type { Budget, Pool } from './api';
import { html } from './dom';
import { count, dollars, duration, words } from './format';
import { now } from './model';
import type { Model } from './model';
import { badge, button, choices, meter, table } from './parts';

const SHOWN_ROWS = 5;
const AILING = ['degraded', 'down', 'low_memory', 'over_budget'];
const RANGES: [string, string][] = [
    ['300000', '5 min'],
    ['900000', '15 min'],
    ['3600000', '1 h'],
];

const shareOf = (budget: Budget): number => (budget.exhausted ? 1 : budget.spent_usd / budget.usd);
const ownerOf = (budget: Budget): string => budget.tenant ?? `the ${budget.scope}`;

export function concerns(model: Model): string[] {
    const ailing = model.pools.filter((pool) => AILING.includes(pool.state));
    const spent = model.budgets.filter((budget) => budget.exhausted);
    return [
        ...model.troubles,
        ...ailing.map(
            ({ template, provider, state, last_error: cause }) =>
                `Pool ${template} on ${provider}: ${words(state)}${cause ? `; ${cause}` : ''}`,
        ),
        ...spent.map(
            (budget) => `The budget of ${ownerOf(budget)} is spent for this ${budget.per}.`,
        ),
    ];
}

export function headerView(model: Model): HTMLElement {
    const { status } = model;
    const age = status ? duration(now(model) - Date.parse(status.started_at)) : '';
    const health =
        concerns(model).length > 0
            ? html('span.badge.failed', {}, 'needs attention')
            : html('span.badge.running', {}, 'healthy');
    return html(
        'header',
        {},
        html('h1', {}, 'warmbox'),
        model.loaded ? health : badge('loading'),
        html('span.about', {}, status ? `${status.version} on ${status.node}, up ${age}` : ''),
        status ? choices('range', 'Time range', RANGES, String(model.rangeMs)) : html('div'),
        button('leave', '', 'Sign out'),
    );
}

export function concernsView(model: Model): HTMLElement {
    const all = concerns(model);
    const shown = all.slice(0, SHOWN_ROWS).map((text) => html('li', {}, text));
    const rest =
        all.length > SHOWN_ROWS && html('li', {}, `and ${count(all.length - SHOWN_ROWS)} more`);
    return html('ul.concerns', { role: 'status', hidden: all.length === 0 }, shown, rest);
}

function poolRow(pool: Pool): HTMLElement {
    return html(
        'tr',
        {},
        html(
            'td',
            {},
            html('b', {}, pool.template),
            html('span.quiet', {}, ` on ${pool.provider}`),
        ),
        html('td', {}, badge(pool.state)),
        html('td.wide', {}, meter(pool.ready, pool.target, 'warm')),
        html('td.number', {}, `${count(pool.ready)} / ${count(pool.target)}`),
        html(
            'td.number.wide',
            {},
            pool.min === pool.max ? 'fixed' : `${count(pool.min)} to ${count(pool.max)}`,
        ),
        html(
            'td.number.wide',
            {},
            pool.cold_start_seconds === null ? '' : duration(1000 * pool.cold_start_seconds),
        ),
    );
}

export function poolsView(model: Model): HTMLElement {
    const headings = [
        'Template',
        'State',
        '.wide',
        'Ready.number',
        'Size.number.wide',
        'Cold start.number.wide',
    ];
    return html(
        'section.card',
        { 'aria-label': 'Pools' },
        html('h2', {}, 'Pools'),
        html('div.scroll', {}, table(headings, model.pools.map(poolRow), 'No pools.')),
    );
}

function amountRow(name: string, bar: HTMLElement, amount: string): HTMLElement {
    return html('li', {}, html('bdi', {}, name), bar, html('span', {}, amount));
}

function budgetRow(budget: Budget): HTMLElement {
    const share = shareOf(budget);
    const bar = meter(share, 1, budget.exhausted ? 'failed' : share >= 0.8 ? 'warm' : 'money');
    return amountRow(
        budget.tenant ?? budget.scope,
        bar,
        `${dollars(budget.spent_usd)} of ${dollars(budget.usd)} / ${budget.per}`,
    );
}

export function moneyView({ budgets, today }: Model): HTMLElement {
    const fullest = [...budgets].sort((a, b) => shareOf(b) - shareOf(a)).slice(0, SHOWN_ROWS);
    const spenders = (today?.rows ?? []).slice(0, SHOWN_ROWS);
    const notes = [
        today && today.saved_usd > 0 ? `Suspension saved ${dollars(today.saved_usd)}.` : '',
        today?.reference_prices.length
            ? `Prices for ${today.reference_prices.join(', ')} are reference figures.`
            : '',
    ];
    return html(
        'section.card',
        { 'aria-label': 'Money' },
        html('h2', {}, 'Budgets'),
        fullest.length > 0
            ? html('ul.amounts', {}, fullest.map(budgetRow))
            : html('p.empty', {}, 'No budget is set.'),
        html('h2', {}, 'Spent today, in UTC'),
        html(
            'ul.amounts',
            {},
            spenders.map(({ key, usd }) =>
                amountRow(
                    key ?? 'warm pools',
                    meter(usd, today?.total_usd ?? 0, key ? 'running' : 'warm'),
                    dollars(usd),
                ),
            ),
        ),
        html('p.quiet', {}, notes.join(' ')),
    );
}
