// What each chart shows.
import type { Beat, Status } from './api';
import { chartCard } from './chart';
import type { Chart } from './chart';
import { html } from './dom';
import { count, dollars, duration } from './format';
import { now } from './model';
import type { Model } from './model';

const BARS = 60;
const HOUR_MS = 3_600_000;

const timesOf = (beats: Beat[]): number[] => beats.map((beat) => Date.parse(beat.at));
const burnOf = ({ usd_per_hour: rate }: Beat): number => rate.running + rate.suspended + rate.warm;

function sessions(beats: Beat[], { now: { sessions: present } }: Status): Chart {
    return {
        title: 'Sessions',
        figure: `${count(present.running)} running`,
        note: `${count(present.suspended)} suspended, ${count(present.hibernated)} hibernated`,
        times: timesOf(beats),
        spell: count,
        series: (['running', 'suspended', 'hibernated'] as const).map((state) => ({
            name: state,
            tone: state,
            shape: 'area',
            values: beats.map((beat) => beat.sessions[state]),
        })),
    };
}

function pools(beats: Beat[], status: Status): Chart {
    const waiting =
        status.claims_waiting > 0 ? `, ${count(status.claims_waiting)} claims wait` : '';
    return {
        title: 'Warm pools',
        figure: `${count(status.now.ready)} ready`,
        note: `of a target of ${count(status.now.target)}${waiting}`,
        times: timesOf(beats),
        spell: count,
        series: [
            { name: 'ready', tone: 'warm', shape: 'area', values: beats.map((beat) => beat.ready) },
            {
                name: 'target',
                tone: 'plain',
                shape: 'dashes',
                values: beats.map((beat) => beat.target),
            },
        ],
    };
}

function hitRate(beats: Beat[], { now: { claims } }: Status, rangeMs: number): Chart {
    const barMs = rangeMs / BARS;
    const barOf = (beat: Beat): number => Math.ceil(Date.parse(beat.at) / barMs) * barMs;
    const times = [...new Set(beats.map(barOf))];
    const served = claims.warm + claims.cold;
    return {
        title: 'Hit rate',
        figure:
            served > 0 ? `${count(Math.floor((1000 * claims.warm) / served) / 10)}%` : 'No claims',
        note: served > 0 ? `of ${count(served)} claims in 5 min` : 'in 5 min',
        times,
        spell: count,
        series: (['warm', 'cold', 'failed'] as const).map((result) => ({
            name: result,
            tone: result,
            shape: 'bars',
            values: times.map((time) =>
                beats.reduce(
                    (sum, beat) => sum + (barOf(beat) === time ? beat.claims[result] : 0),
                    0,
                ),
            ),
        })),
    };
}

function latency(beats: Beat[], { now: { claims } }: Status): Chart {
    return {
        title: 'Claim latency',
        figure: claims.p50_ms === null ? 'No claims' : duration(claims.p50_ms),
        note:
            claims.p99_ms === null
                ? 'in 5 min'
                : `at the median, ${duration(claims.p99_ms)} at p99`,
        times: timesOf(beats),
        spell: duration,
        series: [
            {
                name: 'p50',
                tone: 'running',
                shape: 'line',
                values: beats.map((beat) => beat.claims.p50_ms),
            },
            {
                name: 'p99',
                tone: 'cold',
                shape: 'line',
                values: beats.map((beat) => beat.claims.p99_ms),
            },
        ],
    };
}

function burn(beats: Beat[], status: Status): Chart {
    return {
        title: 'Spend rate',
        figure: dollars(burnOf(status.now)),
        note: `an hour, ${dollars(status.now.usd_per_hour.warm)} of it warm`,
        times: timesOf(beats),
        spell: dollars,
        series: (['warm', 'running', 'suspended'] as const).map((kind) => ({
            name: kind,
            tone: kind,
            shape: 'area',
            values: beats.map((beat) => beat.usd_per_hour[kind]),
        })),
    };
}

// The ledger has only hours, so the way to the present total is worked back from the rates.
function spentAt(beats: Beat[], total: number): number[] {
    const times = timesOf(beats);
    const steps = beats.map(
        (beat, i) => (burnOf(beat) * ((times[i + 1] ?? 0) - (times[i] ?? 0))) / HOUR_MS,
    );
    let spent = total;
    return steps
        .reverse()
        .map((step) => (spent = Math.max(0, spent - Math.max(step, 0))))
        .reverse();
}

function spend(beats: Beat[], model: Model): Chart {
    const budget = model.budgets.find(({ scope }) => scope === 'deployment');
    const total = budget?.spent_usd ?? model.today?.total_usd ?? 0;
    const chart: Chart = {
        title: 'Spend against budget',
        figure: dollars(total),
        note: budget ? `of ${dollars(budget.usd)} for the ${budget.per}` : 'today, with no budget',
        times: timesOf(beats),
        spell: dollars,
        series: [
            {
                name: 'spent',
                tone: budget?.exhausted ? 'failed' : 'money',
                shape: 'area',
                values: spentAt(beats, total),
            },
        ],
    };
    if (budget)
        chart.series.push({
            name: 'budget',
            tone: 'failed',
            shape: 'dashes',
            values: beats.map(() => budget.usd),
        });
    return chart;
}

export function chartsView(model: Model): HTMLElement {
    const { status, rangeMs, pointer } = model;
    if (!status) return html('div', { hidden: true });
    const end = now(model);
    const past = model.history.filter((beat) => Date.parse(beat.at) > end - rangeMs - 5000);
    const beats = [...past, status.now];
    const charts = [
        sessions(beats, status),
        pools(beats, status),
        hitRate(past, status, rangeMs),
        latency(past, status),
        burn(beats, status),
        spend(beats, model),
    ];
    return html(
        'div.charts',
        {},
        charts.map((chart) => chartCard(chart, { end, rangeMs, pointer })),
    );
}
