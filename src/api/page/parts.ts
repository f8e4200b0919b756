// Small pieces that several views use.
import { html } from './dom';
import type { Child } from './dom';
import { words } from './format';

export function badge(state: string): HTMLElement {
    return html(`span.badge.${state}`, {}, words(state));
}

export function meter(value: number, max: number, tone: string): HTMLElement {
    return html(`progress.${tone}`, { value, max: max > 0 ? max : 1 });
}

// main.ts says what each action does.
export function button(
    action: string,
    value: string,
    text: Child,
    more: Record<string, string | boolean> = {},
): HTMLElement {
    return html(
        'button',
        { type: 'button', 'data-action': action, 'data-value': value, ...more },
        text,
    );
}

export function choices(
    action: string,
    name: string,
    options: [string, string][],
    chosen: string,
): HTMLElement {
    const buttons = options.map(([value, text]) =>
        button(action, value, text, { 'aria-pressed': String(value === chosen) }),
    );
    return html('div.choices', { role: 'group', 'aria-label': name }, buttons);
}

// A heading is its text and its classes, as in "Cost.number".
export function table(headings: string[], rows: HTMLElement[], ifEmpty: string): HTMLElement {
    if (rows.length === 0) return html('p.empty', {}, ifEmpty);
    const head = headings.map((heading) => {
        const [text, ...classes] = heading.split('.');
        return html(['th', ...classes].join('.'), {}, text);
    });
    return html('table', {}, html('thead', {}, html('tr', {}, head)), html('tbody', {}, rows));
}

export function labels(pairs: Record<string, string>): HTMLElement[] {
    return Object.entries(pairs).map(([key, value]) => html('bdi.label', {}, `${key}=${value}`));
}
