import type { Step } from '../../contract/stats.ts';
import { head } from '../../base/text/cut.ts';
import type { Invocation } from '../invocation.ts';

const [MAX_STEPS, MAX_NAME, MAX_DETAIL] = [200, 200, 2000];

/** What a tool says about the parts of its own run. */
export class Steps {
  readonly #call: Invocation;
  readonly #steps: Step[] = [];

  constructor(call: Invocation) {
    this.#call = call;
  }

  /** Copies, since a tool that ignored its signal may go on. */
  taken(): Step[] {
    return this.#steps.map((step) => ({ ...step }));
  }

  /** Times `what` if it is a function, and gives what that gives. Anything else is a detail of this moment. */
  add(name: string, what?: unknown): unknown {
    const start = performance.now();
    const step: Step = {
      name: head(this.#call.scrubber.text(String(name)), MAX_NAME),
      started_at: new Date().toISOString(),
      duration_ms: 0,
      failed: false,
    };
    if (this.#steps.length < MAX_STEPS) this.#steps.push(step);
    else if (this.#steps.length === MAX_STEPS)
      this.#steps.push({ ...step, name: `[Truncated: only ${MAX_STEPS} steps are kept.]` });
    if (typeof what !== 'function') {
      if (what !== undefined) step.detail = this.#detail(what);
      return undefined;
    }
    const end = (failed: boolean): void =>
      void Object.assign(step, { failed, duration_ms: Math.round((performance.now() - start) * 1000) / 1000 });
    step.duration_ms = null;
    const work: Promise<unknown> = (async () => what())();
    work.then(
      () => end(false),
      () => end(true),
    );
    return work.then((value) => value);
  }

  #detail(value: unknown): unknown {
    try {
      const json = this.#call.scrubber.json(JSON.stringify(value));
      return json.length > MAX_DETAIL ? `${head(json, MAX_DETAIL)}...` : JSON.parse(json);
    } catch {
      return '[It cannot be written as JSON.]';
    }
  }
}
