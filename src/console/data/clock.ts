import { useEffect, useState } from 'react';

// Times come from the server, so what is left of one, or has passed since, is counted by the server's clock.

/** A `Date` header has whole seconds, so a smaller difference than this says nothing. */
const PRECISION_MS = 2000;

let aheadMs = 0;

export function setClockBy({ headers }: Response, askedAt: number): void {
  const [told, now] = [Date.parse(headers.get('date') ?? '') + 500, Date.now()];
  const isQuick = now - askedAt < PRECISION_MS;
  if (isQuick && Math.abs(told - now - aheadMs) > PRECISION_MS) aheadMs = told - now;
}

export const serverNow = (): number => Date.now() + aheadMs;

/** The server's time, for a component that is drawn again every second. */
export function useNow(): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((last) => last + 1), 1000);
    return () => clearInterval(timer);
  }, []);
  return serverNow();
}
