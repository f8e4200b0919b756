// One card with a figure and a chart over time.
import { html, svg } from './dom';
import { clock, duration } from './format';

const WIDTH = 600;
const HEIGHT = 100;

export interface Series {
    name: string;
    tone: string;
    shape: 'area' | 'bars' | 'line' | 'dashes'; // the first two are stacked
    values: (number | null)[];
}

export interface Chart {
    title: string;
    figure: string;
    note: string;
    times: number[];
    series: Series[];
    spell: (value: number) => string;
}

export interface Window {
    end: number;
    rangeMs: number;
    pointer: number | undefined;
}

interface Layer {
    series: Series;
    points: { x: number; low: number; high: number }[];
}

function stack(chart: Chart, { end, rangeMs }: Window): Layer[] {
    const floors = chart.times.map(() => 0);
    return chart.series.map((series) => ({
        series,
        points: chart.times.flatMap((time, index) => {
            const value = series.values[index] ?? null;
            if (value === null) return [];
            const isStacked = series.shape === 'area' || series.shape === 'bars';
            const low = isStacked ? (floors[index] ?? 0) : 0;
            if (isStacked) floors[index] = low + value;
            return [{ x: WIDTH * (1 - (end - time) / rangeMs), low, high: low + value }];
        }),
    }));
}

function roundUp(value: number): number {
    const power = 10 ** Math.floor(Math.log10(value));
    return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

function draw({ series, points }: Layer, top: number, barWidth: number): SVGElement[] {
    const y = (value: number): string => (HEIGHT * (1 - value / top)).toFixed(1);
    const path = (kind: string, d: string): SVGElement =>
        svg('path', { class: `${kind} ${series.tone}`, d });
    if (points.every((point) => point.high === point.low) && series.shape !== 'line') return [];
    if (series.shape === 'bars') {
        const bars = points.map(
            ({ x, low, high }) => `M${x.toFixed(1)} ${y(low)}V${y(high)}h${-barWidth}V${y(low)}z`,
        );
        return [path('bars', bars.join(''))];
    }
    const upper = points.map(({ x, high }) => `${x.toFixed(1)} ${y(high)}`);
    const lower = points.map(({ x, low }) => `${x.toFixed(1)} ${y(low)}`).reverse();
    const edge = points.length > 0 ? `M${upper.join('L')}h0.1` : '';
    if (series.shape !== 'area') return [path(series.shape, edge)];
    return [path('area', `${edge}L${lower.join('L')}z`), path('line', edge)];
}

function nearest(times: number[], time: number): number {
    const distances = times.map((each) => Math.abs(each - time));
    return distances.indexOf(Math.min(...distances));
}

function legend(chart: Chart, index: number | undefined): HTMLElement {
    const entries = chart.series.map(({ name, tone, values }) => {
        const value = index === undefined ? null : (values[index] ?? null);
        return html(
            `li.${tone}`,
            {},
            name,
            value !== null && html('b', {}, ` ${chart.spell(value)}`),
        );
    });
    return html('ul.legend', {}, entries);
}

export function chartCard(chart: Chart, window: Window): HTMLElement {
    const { end, rangeMs, pointer } = window;
    const layers = stack(chart, window);
    const highest = Math.max(
        0,
        ...layers.flatMap(({ points }) => points.map((point) => point.high)),
    );
    const top = highest > 0 ? roundUp(highest * 1.05) : 1;
    const pointed = pointer === undefined ? undefined : end - (1 - pointer) * rangeMs;
    const plot = svg(
        'svg',
        {
            viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
            preserveAspectRatio: 'none',
            role: 'img',
            'aria-label': `${chart.title} over time`,
        },
        svg('path', {
            class: 'rule',
            d: `M0 0H${WIDTH}M0 ${HEIGHT / 2}H${WIDTH}M0 ${HEIGHT}H${WIDTH}`,
        }),
        layers.map((layer) => draw(layer, top, WIDTH / 80)),
        pointer !== undefined &&
            svg('path', { class: 'pointer', d: `M${WIDTH * pointer} 0V${HEIGHT}` }),
    );
    return html(
        'section.card.chart',
        { 'aria-label': chart.title },
        html('h2', {}, chart.title),
        html('p.figure', {}, html('strong', {}, chart.figure), html('span', {}, chart.note)),
        html('div.plot', {}, html('span.top', {}, highest > 0 ? chart.spell(top) : ''), plot),
        html(
            'div.foot',
            {},
            legend(chart, pointed === undefined ? undefined : nearest(chart.times, pointed)),
            html('span', {}, pointed === undefined ? duration(rangeMs) : clock(pointed)),
        ),
    );
}
