import type { Readable } from 'node:stream';

/** A body that waits its turn holds one piece of 64 KiB, so only so many may wait. */
const [BODIES_A_TURN, MOST_WAITING] = [16, 2048];

const waiting: Readable[] = [];

/**
 * Throws the rest of a refused body away, so that its client gets as far as reading the refusal. Bodies take turns,
 * because Node would otherwise read megabytes from each of them before it looked at any other request.
 */
export function discard(body: Readable): void {
  body.on('data', () => {
    if (waiting.length >= MOST_WAITING) return;
    if (waiting.push(body.pause()) === 1) setImmediate(takeTurn);
  });
  body.resume();
}

function takeTurn(): void {
  const next = waiting.splice(0, BODIES_A_TURN);
  if (waiting.length > 0) setImmediate(takeTurn);
  for (const body of next) body.resume();
}
