// The parts of /v1 that the page reads. openapi.json describes them in full.

export type LiveState = 'starting' | 'running' | 'suspended' | 'hibernated' | 'restoring';

export interface Beat {
    at: string;
    sessions: Record<LiveState, number>;
    ready: number;
    target: number;
    usd_per_hour: { running: number; suspended: number; warm: number };
    claims: {
        warm: number;
        cold: number;
        failed: number;
        p50_ms: number | null;
        p99_ms: number | null;
    };
}

export interface Status {
    version: string;
    node: string;
    started_at: string;
    redis_up: boolean;
    claims_waiting: number;
    now: Beat;
    history: Beat[];
}

export interface Pool {
    template: string;
    provider: string;
    state: string;
    ready: number;
    starting: number;
    target: number;
    min: number;
    max: number;
    cold_start_seconds: number | null;
    last_error: string | null;
}

export interface Budget {
    scope: 'deployment' | 'pools' | 'tenant';
    tenant: string | null;
    usd: number;
    per: string;
    spent_usd: number;
    exhausted: boolean;
    resets_at: string;
}

export interface Cost {
    total_usd: number;
    saved_usd: number;
    reference_prices: string[];
    rows: { key: string | null; usd: number }[];
}

export interface Session {
    id: string;
    state: LiveState | 'ended';
    template: string;
    provider: string;
    tenant: string;
    labels: Record<string, string>;
    generation: number;
    cost_usd: number;
    created_at: string;
    expires_at: string;
    ended_at: string | null;
    end_reason: string | null;
    save_error: string | null;
}

export interface SessionPage {
    sessions: Session[];
    next_cursor: string | null;
}

export interface SessionEvent {
    id: string;
    at: string;
    type: string;
    [field: string]: unknown;
}

export class Refusal extends Error {
    constructor(
        readonly status: number,
        message: string,
    ) {
        super(message);
    }
}

const TOKEN_KEY = 'warmbox-token';
const READ_PATIENCE_MS = 10_000;

// It lasts as long as the tab.
export const token = {
    get: (): string | null => sessionStorage.getItem(TOKEN_KEY),
    set: (value: string): void => sessionStorage.setItem(TOKEN_KEY, value),
    forget: (): void => sessionStorage.removeItem(TOKEN_KEY),
};

// The path is relative, so that the page works beneath a proxy's prefix.
export async function call<Reply>(method: string, path: string): Promise<Reply> {
    const reply = await fetch(`v1/${path}`, {
        method,
        headers: { Authorization: `Bearer ${token.get() ?? ''}` },
        cache: 'no-store',
        signal: method === 'GET' ? AbortSignal.timeout(READ_PATIENCE_MS) : null,
    });
    const body: unknown = await reply.json().catch(() => null);
    if (reply.ok) return body as Reply;
    const refusal = body as { error?: { message?: string } } | null;
    throw new Refusal(reply.status, refusal?.error?.message ?? `HTTP status ${reply.status}`);
}

export function get<Reply>(path: string, query: Record<string, string> = {}): Promise<Reply> {
    const given = Object.entries(query).filter(([, value]) => value !== '');
    return call<Reply>('GET', `${path}?${new URLSearchParams(given).toString()}`);
}

export function explain(error: unknown): string {
    return error instanceof Refusal ? error.message : 'The daemon does not answer.';
}
