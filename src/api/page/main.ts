// Signing in, what each click does, and the refresh.
import { call, explain, token } from './api';
import { chartsView } from './charts';
import { detailView } from './detail';
import { html, patch } from './dom';
import { blankModel, refresh } from './model';
import type { Detail } from './model';
import { concerns, concernsView, headerView, moneyView, poolsView } from './overview';
import { sessionsView } from './sessions';

const REFRESH_MS = 2000;
const REFUSED = 'The daemon refused that token.';

let model = blankModel();
let signInRefusal = '';
let refreshes = Promise.resolve();

function signInView(): HTMLElement {
    return html(
        'form.card.sign-in',
        {},
        html('h1', {}, 'warmbox'),
        html('label', { for: 'token' }, 'Token'),
        html('input', {
            id: 'token',
            type: 'password',
            autocomplete: 'current-password',
            required: true,
            autofocus: true,
        }),
        html('button', {}, 'Sign in'),
        html('p.refusal', { role: 'alert', hidden: !signInRefusal }, signInRefusal),
        html('p.quiet', {}, 'Or open the link that ', html('code', {}, 'warmbox page'), ' prints.'),
    );
}

function mainView(): HTMLElement {
    const tables = html('div.pair', {}, poolsView(model), moneyView(model));
    return html(
        'main',
        {},
        headerView(model),
        concernsView(model),
        chartsView(model),
        tables,
        sessionsView(model),
        detailView(model),
    );
}

function render(): void {
    document.title = concerns(model).length > 0 ? '(!) warmbox' : 'warmbox';
    patch(document.body, [token.get() === null ? signInView() : mainView()]);
}

function signOut(refusal: string): void {
    token.forget();
    signInRefusal = refusal;
    model = blankModel();
}

// One at a time, so that an older answer never follows a newer one.
function update(): Promise<void> {
    render();
    refreshes = refreshes.then(async () => {
        const refreshed = model;
        if (token.get() !== null && !(await refresh(refreshed)) && refreshed === model)
            signOut(REFUSED);
        render();
    });
    return refreshes;
}

function signIn(given: string): void {
    const isWord = /^[!-~]+$/.test(given.trim());
    signOut(isWord ? '' : REFUSED);
    if (isWord) token.set(given.trim());
    void update();
}

async function act(detail: Detail, action: string): Promise<void> {
    const path = `sessions/${encodeURIComponent(detail.id)}`;
    Object.assign(detail, { busy: true, refusal: '' });
    try {
        await (action === 'delete' ? call('DELETE', path) : call('POST', `${path}/${action}`));
    } catch (error) {
        detail.refusal = explain(error);
    }
    Object.assign(detail, { busy: false, confirming: false });
    await update();
}

const actions: Record<string, (value: string) => unknown> = {
    range: (ms) => (model.rangeMs = Number(ms)),
    leave: () => signOut(''),
    state: (state) => Object.assign(model, { state, cursors: [] }),
    newer: (cursor) => cursor !== model.cursors.at(-1) && model.cursors.push(cursor),
    older: () => model.cursors.pop(),
    open: (id) => (model.detail = id ? { id, events: [] } : undefined),
    confirm: (yes) => model.detail && (model.detail.confirming = yes !== ''),
    act: (action) => model.detail && act(model.detail, action),
};

document.addEventListener('click', ({ target }) => {
    const { action, value = '' } =
        (target as Element).closest<HTMLElement>('[data-action]')?.dataset ?? {};
    if (action === undefined) return;
    actions[action]?.(value);
    void update();
});

document.addEventListener('keydown', ({ key }) => {
    if (key !== 'Escape') return;
    model.detail = undefined;
    render();
});

document.addEventListener('input', ({ target }) => {
    const { name, value } = target as HTMLInputElement;
    if (name !== 'label') return;
    Object.assign(model, { label: value.includes('=') ? value : '', cursors: [] });
    void update();
});

document.addEventListener('submit', (event) => {
    event.preventDefault();
    signIn((document.getElementById('token') as HTMLInputElement).value);
});

document.addEventListener('pointermove', ({ target, clientX }) => {
    const plot = (target as Element).closest('.plot')?.getBoundingClientRect();
    const pointer = plot && (clientX - plot.left) / plot.width;
    if (pointer === model.pointer) return;
    model.pointer = pointer;
    render();
});

function takeTokenFromAddress(): void {
    const given = new URLSearchParams(location.hash.slice(1)).get('token');
    if (given === null) return;
    history.replaceState(null, '', location.pathname);
    signIn(given);
}

async function keepFresh(): Promise<never> {
    for (;;) {
        await update();
        await new Promise((wake) =>
            setTimeout(wake, document.hidden ? 15 * REFRESH_MS : REFRESH_MS),
        );
    }
}

addEventListener('hashchange', takeTokenFromAddress);
document.addEventListener('visibilitychange', () => void update());
takeTokenFromAddress();
void keepFresh();
