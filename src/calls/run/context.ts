import type { Step } from '../../contract/stats.ts';
import { head } from '../../base/text/cut.ts';
import type { Invocation } from '../invocation.ts';
import type { RunContext, ToolContext, ToolLog } from '../../sdk/context.ts';
import type { JsonObject } from '../../contract/fields.ts';
import type { Deadline } from './deadline.ts';

/** What a tool's functions are given as `ctx`. */
export class CallContext implements ToolContext {
  // Most calls use none of these, which are costly to make or known only later. They are own properties, so that a spread keeps them, and their
  // getters are shared: V8 keeps a fresh pair of accessors in its old space, where it would hold on to the whole call.
  static readonly #LAZY: PropertyDescriptorMap = {
    signal: {
      enumerable: true,
      get(this: CallContext): AbortSignal {
        return this.#deadline.controller.signal;
      },
    },
    workspace: {
      enumerable: true,
      get(this: CallContext): ToolContext['workspace'] {
        return this.#call.where.site.workspace;
      },
    },
    log: {
      enumerable: true,
      get(this: CallContext): ToolLog {
        return this.#call.log;
      },
    },
  };

  declare readonly signal: AbortSignal;
  declare readonly log: ToolLog;
  declare readonly workspace: ToolContext['workspace'];
  readonly callId: string;
  readonly principal: ToolContext['principal'];
  readonly sessionId: string | null;
  readonly attributes: JsonObject;
  readonly dependencies: ToolContext['dependencies'];
  readonly metadata: JsonObject = {};
  readonly fetch: ToolContext['fetch'] = (url, options = {}) => this.#call.fetch(url, options, this.signal);
  readonly spawn: ToolContext['spawn'] = (program, args = [], options = {}) =>
    this.#call.spawn(program, args, options, this.signal);
  readonly #call: Invocation;
  readonly #deadline: Deadline;

  /** For the built-in tools, which need a call's site, its home and its scrubber. */
  static callOf(ctx: ToolContext): Invocation {
    if (#call in ctx) return ctx.#call;
    throw new TypeError('This context is not from a call');
  }

  constructor(call: Invocation, deadline: Deadline) {
    const { name, roles, groups } = call.principal;
    this.#call = call;
    this.#deadline = deadline;
    this.callId = call.id;
    this.principal = { name, roles: [...roles], groups: [...groups] };
    this.sessionId = call.sessionId;
    this.attributes = Object.keys(call.attributes).length === 0 ? {} : JSON.parse(JSON.stringify(call.attributes));
    this.dependencies = call.replica.dependencies;
    Object.defineProperties(this, CallContext.#LAZY);
  }
}

const MAX_MESSAGE = 1000;
/** After this many, one goes every `PAUSE_MS`, so that a tight loop cannot fill a slow client's buffer. */
const [UNTHROTTLED, PAUSE_MS] = [100, 100];

const unheard = (): void => {};

export function progressOf(call: Invocation): RunContext['progress'] {
  const { onProgress } = call;
  if (onProgress === undefined) return unheard;
  let [highest, sent, sentAt] = [Number.NEGATIVE_INFINITY, 0, 0];
  return (progress, total, message) => {
    if (!Number.isFinite(progress) || progress <= highest) return;
    if (sent >= UNTHROTTLED && performance.now() - sentAt < PAUSE_MS) return;
    [highest, sent, sentAt] = [progress, sent + 1, performance.now()];
    onProgress({
      progress,
      ...(Number.isFinite(total) && { total }),
      ...(typeof message === 'string' && { message: head(call.cleanText(message), MAX_MESSAGE) }),
    });
  };
}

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
      name: head(this.#call.cleanText(String(name)), MAX_NAME),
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
      const json = this.#call.cleanJson(JSON.stringify(value));
      return json.length > MAX_DETAIL ? `${head(json, MAX_DETAIL)}...` : JSON.parse(json);
    } catch {
      return '[It cannot be written as JSON.]';
    }
  }
}
