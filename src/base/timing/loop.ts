import type { Logger } from 'pino';

/** Runs `tick` again and again, never two at once. A tick that throws is logged, once for each run of failures. */
export class Loop {
  readonly #name: string;
  readonly #seconds: number;
  readonly #tick: () => Promise<void>;
  readonly #log: Logger;
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<void> | undefined;
  #woken = false;
  #failing = false;
  #stopped = false;

  constructor(name: string, seconds: number, log: Logger, tick: () => Promise<void>) {
    this.#name = name;
    this.#seconds = seconds;
    this.#tick = tick;
    this.#log = log;
    this.#rest();
  }

  /** Ticks now, or as soon as the tick in progress has ended. */
  wake(): void {
    this.#woken = true;
    if (!this.#stopped) this.#running ??= this.#run();
  }

  /** Settles when no tick is in progress or due. */
  async idle(): Promise<void> {
    await this.#running;
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#timer);
    await this.#running;
  }

  #rest(): void {
    this.#timer = setTimeout(() => this.wake(), this.#seconds * 1000);
  }

  async #run(): Promise<void> {
    clearTimeout(this.#timer);
    while (this.#woken && !this.#stopped) {
      // The embedded database answers without I/O, so a busy loop must give way to requests.
      await new Promise(setImmediate);
      this.#woken = false;
      try {
        await this.#tick();
        if (this.#failing) this.#log.info(`${this.#name} works again`);
        this.#failing = false;
      } catch (error) {
        if (!this.#failing) this.#log.error({ err: error }, `${this.#name} failed, and will keep trying`);
        this.#failing = true;
      }
    }
    this.#running = undefined;
    if (!this.#stopped) this.#rest();
  }
}
