// All that the page knows, and how it learns more.
import { Refusal, explain, get } from './api';
import type { Beat, Budget, Cost, Pool, Session, SessionEvent, SessionPage, Status } from './api';

const HOUR_MS = 3_600_000;
const MAX_EVENTS = 1000;
const PAGE = 50;

export interface Detail {
    id: string;
    session?: Session;
    events: SessionEvent[];
    confirming?: boolean;
    busy?: boolean;
    refusal?: string;
}

export interface Model {
    status?: Status; // a tenant's token gets none
    isTenant: boolean;
    history: Beat[];
    pools: Pool[];
    budgets: Budget[];
    today?: Cost;
    page: SessionPage;
    troubles: string[];
    loaded: boolean;

    rangeMs: number;
    pointer?: number; // how far along the charts it is, from 0 to 1
    state: string;
    label: string;
    cursors: string[]; // of the pages up to the one that is shown
    detail?: Detail;
}

export function blankModel(): Model {
    return {
        isTenant: false,
        history: [],
        pools: [],
        budgets: [],
        page: { sessions: [], next_cursor: null },
        troubles: [],
        loaded: false,
        rangeMs: HOUR_MS / 12,
        state: '',
        label: '',
        cursors: [],
    };
}

// By the daemon's clock, where that is known.
export function now(model: Model): number {
    return model.status ? Date.parse(model.status.now.at) : Date.now();
}

async function readStatus(model: Model): Promise<void> {
    if (model.isTenant) return;
    try {
        model.status = await get<Status>('status', { after: model.history.at(-1)?.at ?? '' });
    } catch (error) {
        model.isTenant = error instanceof Refusal && error.status === 403;
        if (model.isTenant) return;
        throw error;
    }
    const since = now(model) - HOUR_MS;
    model.history = [...model.history, ...model.status.history].filter(
        (beat) => Date.parse(beat.at) > since,
    );
}

async function readPools(model: Model): Promise<void> {
    model.pools = (await get<{ pools: Pool[] }>('pools')).pools;
}

async function readMoney(model: Model): Promise<void> {
    const midnight = new Date(now(model)).toISOString().slice(0, 10);
    model.budgets = (await get<{ budgets: Budget[] }>('budgets', { limit: '1000' })).budgets;
    model.today = await get<Cost>('cost', { since: midnight });
}

async function readSessions(model: Model): Promise<void> {
    model.page = await get<SessionPage>('sessions', {
        state: model.state,
        label: model.label,
        cursor: model.cursors.at(-1) ?? '',
        limit: String(PAGE),
    });
}

async function readDetail({ detail }: Model): Promise<void> {
    if (!detail) return;
    detail.session = await get<Session>(`sessions/${encodeURIComponent(detail.id)}`);
    const query = {
        session: detail.id,
        after: detail.events.at(-1)?.id ?? '',
        limit: String(MAX_EVENTS),
    };
    const { events } = await get<{ events: SessionEvent[] }>('events', query);
    detail.events = [...detail.events, ...events].slice(-MAX_EVENTS);
}

// What cannot be read stays as it was. Returns false if the token is refused.
export async function refresh(model: Model): Promise<boolean> {
    const readers = [readStatus, readPools, readMoney, readSessions, readDetail];
    const outcomes = await Promise.allSettled(readers.map((read) => read(model)));
    const errors = outcomes.flatMap((outcome) =>
        outcome.status === 'rejected' ? [outcome.reason as unknown] : [],
    );
    model.troubles = [...new Set(errors.map(explain))];
    model.loaded = true;
    return !errors.some((error) => error instanceof Refusal && error.status === 401);
}
