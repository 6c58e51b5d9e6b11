import type { Soon } from '../../base/timing/soon.ts';
import { owning, type StrayHandler } from '../../base/strays.ts';

/** Why a tool is told to stop. */
export type Stop =
  | { cause: 'timeout'; seconds: number }
  | { cause: 'cancel'; by: string }
  | { cause: 'shutdown' }
  | { cause: 'crash'; error: unknown };

export function describeStop(stop: Stop): string {
  if (stop.cause === 'timeout') return `The tool did not finish within ${stop.seconds} seconds.`;
  if (stop.cause === 'crash') return "The tool threw an error that nothing caught, which the server's log has.";
  return stop.cause === 'cancel' ? `The call was cancelled by ${stop.by}.` : 'The server shut down during the call.';
}

/** Aborts a tool's signal when its time is up or it is interrupted, and gives up on it after a grace period. */
export class Deadline {
  #controller: AbortController | undefined;
  stop: Stop | undefined;
  readonly seconds: number;
  readonly #graceSeconds: number;
  readonly #onStray: StrayHandler;
  #timer: NodeJS.Timeout | undefined;
  #giveUp: (() => void) | undefined;

  /** `report` is told of each error that escapes from the tool's code. */
  constructor(seconds: number, graceSeconds: number, report: (error: unknown, isThrown: boolean) => void) {
    this.seconds = seconds;
    this.#graceSeconds = graceSeconds;
    this.#onStray = (error, isThrown): void => {
      report(error, isThrown);
      if (isThrown) this.interrupt({ cause: 'crash', error });
    };
  }

  /** It is made on demand, since most tools never look at their signal. */
  get controller(): AbortController {
    return (this.#controller ??= new AbortController());
  }

  /** Runs the tool's code. An error that escapes from it stops this work, and nothing else. */
  owning<Result>(work: () => Result): Result {
    return owning(this.#onStray, work);
  }

  /** Gives what the work that began at `began` gives, or undefined if it was told to stop and has not. */
  watch<Value>(working: Soon<Value>, began: number): Soon<Value | undefined> {
    // Nothing can interrupt work that never waits.
    if (!(working instanceof Promise)) return working;
    const left = this.seconds * 1000 - (performance.now() - began);
    this.#timer = setTimeout(() => this.interrupt({ cause: 'timeout', seconds: this.seconds }), Math.max(0, left));
    return new Promise<Value | undefined>((resolve, reject) => {
      const end = (value?: Value): void => {
        this.#giveUp = undefined;
        clearTimeout(this.#timer);
        resolve(value);
      };
      this.#giveUp = end;
      working.then(end, (error: unknown) => {
        reject(error);
        end();
      });
    });
  }

  /** Does nothing unless work is being watched. */
  interrupt(stop: Stop): void {
    if (this.stop !== undefined || this.#giveUp === undefined) return;
    this.stop = stop;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.#giveUp, this.#graceSeconds * 1000);
    const reason = new DOMException(describeStop(stop), stop.cause === 'timeout' ? 'TimeoutError' : 'AbortError');
    // The signal's listeners are the tool's code too, whoever aborts it.
    this.owning(() => this.controller.abort(reason));
  }
}
