import { EventEmitter, once } from 'node:events';
import { createInterface } from 'node:readline/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Screen } from './screen.ts';
import type { StyledLine } from './text.ts';

/** About the time in which a person notices that the screen has changed. */
const QUIET_MS = 500;
const [CTRL_C, CTRL_D] = ['\x03', '\x04'];

/** Reads every key for as long as it is open, and drops those that answer no question. */
export class Keyboard {
  readonly #screen: Screen;
  readonly #keys = new EventEmitter();
  readonly #history: string[] = [];
  #typed = 0;

  constructor(screen: Screen) {
    this.#screen = screen;
    process.stdin.on('data', this.#take).on('end', () => process.emit('SIGHUP'));
    process.stdin.setRawMode(true).resume();
  }

  readonly #take = (bytes: Buffer): void => {
    const text = bytes.toString();
    this.#typed++;
    if (text.includes(CTRL_C)) process.emit('SIGINT');
    // Several characters at once are a paste or an arrow key, and never an answer.
    if (text.length === 1) this.#keys.emit('key', text === CTRL_D ? 'q' : text.toLowerCase());
  };

  /** The next of `keys` to be pressed, or undefined if `signal` aborts first. */
  async next(keys: string, signal?: AbortSignal): Promise<string | undefined> {
    while (!signal?.aborted) {
      const [key]: unknown[] = await once(this.#keys, 'key', { signal }).catch(() => []);
      if (typeof key === 'string' && keys.includes(key)) return key;
    }
    return undefined;
  }

  /** The question appears once the keyboard is quiet, so that a key which was meant for something else cannot answer. */
  async choose(question: StyledLine, keys: string, signal?: AbortSignal): Promise<string | undefined> {
    for (let before = -1; before !== this.#typed; await sleep(QUIET_MS)) before = this.#typed;
    if (signal?.aborted) return undefined;
    this.#screen.write(`${this.#screen.render(question)} `);
    const key = await this.next(keys, signal);
    this.#screen.write(`${key ?? ''}\n`);
    return key;
  }

  /** Reads a line. Returns undefined on Ctrl-D, or if `signal` aborts. */
  async line(prompt: StyledLine, signal?: AbortSignal): Promise<string | undefined> {
    const reader = createInterface({ input: process.stdin, output: process.stdout, history: this.#history });
    const answer = await Promise.race([
      reader.question(this.#screen.render(prompt), { signal }).catch(() => undefined),
      once(reader, 'close').then(() => undefined),
    ]);
    reader.close();
    process.stdin.setRawMode(true).resume();
    return answer;
  }

  close(): void {
    process.stdin.off('data', this.#take).setRawMode(false).pause();
  }
}
