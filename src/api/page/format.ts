// Numbers and times for people.

export function dollars(usd: number): string {
    const needed = usd > 0 && usd < 1 ? 2 - Math.floor(Math.log10(usd)) : 2;
    const digits = { minimumFractionDigits: 2, maximumFractionDigits: needed };
    return `$${usd.toLocaleString('en-US', digits)}`;
}

export function count(value: number): string {
    return value.toLocaleString('en-US', { maximumFractionDigits: 1 });
}

export function duration(ms: number): string {
    const units: [number, string][] = [
        [86_400_000, 'd'],
        [3_600_000, 'h'],
        [60_000, 'min'],
        [1000, 's'],
    ];
    const [size, name] = units.find(([each]) => ms >= each) ?? [1, 'ms'];
    const amount = Math.max(ms, 0) / size;
    return `${count(amount < 10 ? amount : Math.round(amount))} ${name}`;
}

export function clock(time: number): string {
    return new Date(time).toLocaleTimeString('en-GB');
}

export function words(name: string): string {
    return name.replaceAll('_', ' ');
}
