import type { Stream } from 'node:stream';
import type { Logger } from 'pino';

const [WINDOW_MS, BYTES_PER_WINDOW] = [10_000, 256 * 1024];
const NEWLINE = 10;

/**
 * Copies a program's stderr to the log, up to a rate. The rest is still read, since a full pipe would stop the program.
 * Only whole lines are logged, because the log could not recognise half of a secret.
 */
export function logStderr(stderr: Pick<Stream, 'on'>, log: Logger): void {
  let unfinished: Buffer = Buffer.alloc(0);
  let [windowEndsAt, left] = [0, 0];
  /** The start of the present line was left out. */
  let isCut = false;

  function say(bytes: Buffer): void {
    const text = bytes.toString().trim();
    if (text !== '') log.info({ stderr: text }, 'An upstream server says');
  }

  stderr.on('data', (chunk: Buffer) => {
    if (performance.now() >= windowEndsAt) [windowEndsAt, left] = [performance.now() + WINDOW_MS, BYTES_PER_WINDOW];
    const hadRoom = left >= 0;
    left -= chunk.length;
    if (left < 0 || unfinished.length > BYTES_PER_WINDOW) {
      if (hadRoom) log.warn('An upstream server writes too much to stderr, so some of that is left out');
      [unfinished, isCut] = [Buffer.alloc(0), chunk.at(-1) !== NEWLINE];
      return;
    }
    if (isCut && !chunk.includes(NEWLINE)) return;
    const bytes = Buffer.concat([unfinished, isCut ? chunk.subarray(chunk.indexOf(NEWLINE)) : chunk]);
    const end = bytes.lastIndexOf(NEWLINE) + 1;
    say(bytes.subarray(0, end));
    [unfinished, isCut] = [bytes.subarray(end), false];
  });
  stderr.on('end', () => say(unfinished));
}
