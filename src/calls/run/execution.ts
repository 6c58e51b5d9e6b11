import { andThen, type Soon } from '../../base/timing/soon.ts';
import { isAlwaysSafe } from '../../catalog/entry.ts';
import { within } from '../../base/timing/within.ts';
import type { RunContext } from '../../sdk/context.ts';
import type { RunOutcome, Tool } from '../../sdk/define-tool.ts';
import { isToolError, ToolError } from '../../sdk/tool-error.ts';
import type { Share } from './backlog.ts';
import { CallContext, progressOf, Steps } from './context.ts';
import { type Deadline, describeStop, type Stop } from './deadline.ts';
import { type Ending, failure } from '../ending.ts';
import type { Invocation } from '../invocation.ts';
import { metadataOf, succeeded } from './result.ts';
import type { HeldState, States } from './state.ts';

export interface Work {
  call: Invocation;
  handler: Tool['run'];
  approvedFingerprint: string | undefined;
}

export interface Executed {
  ending: Ending;
  /** How a handler that ignored its signal ends, if it ever does. */
  late?: Promise<Ending>;
}

const STOP_CODES = { timeout: 'timeout', crash: 'tool_error', cancel: 'cancelled', shutdown: 'cancelled' } as const;

/** One run of a tool: acquire, run, finalize, present. It throws only if the state cannot be stored. */
export class Execution {
  readonly #call: Invocation;
  readonly #handler: Tool['run'];
  readonly #share: Share;
  readonly #deadline: Deadline;
  readonly #ctx: RunContext & { resource: unknown };
  readonly #startedAt = performance.now();
  readonly #states: States;
  #steps: Steps | undefined;
  #state: HeldState | undefined;
  #stateJson: string | undefined;
  #holdsResource = false;
  #handlerStarted = false;
  #handlerReturned = false;

  constructor({ call, handler, approvedFingerprint }: Work, share: Share, states: States) {
    this.#call = call;
    this.#handler = handler;
    this.#share = share;
    this.#states = states;
    this.#deadline = call.deadline();
    const steps = (): Steps => (this.#steps ??= new Steps(call));
    function step<Value>(name: string, work: () => Value | Promise<Value>): Promise<Value>;
    function step(name: string, detail?: object): void;
    function step(name: string, what?: unknown): unknown {
      return steps().add(name, what);
    }
    this.#ctx = Object.assign(new CallContext(call, this.#deadline), {
      resource: undefined,
      state: {},
      approvedFingerprint,
      step,
      progress: progressOf(call),
    });
  }

  interrupt(stop: Stop): void {
    this.#deadline.interrupt(stop);
  }

  run(): Soon<Executed> {
    return this.#deadline.owning(() => {
      const work = this.#call.where.home
        ? this.#call.where.visit(async () => this.#attempt()).catch((error: unknown) => this.#thrown(error))
        : this.#attempt();
      return andThen(this.#deadline.watch(work, this.#startedAt), (outcome) =>
        outcome && !this.#deadline.stop
          ? andThen(this.#conclude(outcome), (ending) => ({ ending }))
          : this.#stopped(outcome, Promise.resolve(work)),
      );
    });
  }

  /** For a tool that was told to stop. `outcome` is undefined if it has not. */
  async #stopped(outcome: RunOutcome | undefined, work: Promise<RunOutcome>): Promise<Executed> {
    const { stop } = this.#deadline;
    // A tool that has effects may still be having them, so it ends as any other that was told to stop.
    if (stop?.cause === 'crash' && this.#handlerStarted && isAlwaysSafe(this.#call.tool))
      return { ending: await this.#conclude({ status: 'failed', error: stop.error }) };
    if (outcome !== undefined) return { ending: await this.#conclude(outcome) };

    const error = this.#ctx.signal.reason;
    if (!this.#handlerStarted) {
      // Only `acquire` is stuck. The handler will never start, and whatever is acquired is given back.
      work.then((late) => this.#finalize(late).then(() => this.#releaseState(false))).catch(() => {});
      return { ending: await this.#conclude(this.#thrown(error)) };
    }
    const ending = await this.#conclude({ status: 'unknown', error });
    // A late result cannot be trusted once the handler's resource has been finalized, or its state given up.
    const { definition } = this.#call.tool;
    if (definition.resource !== undefined || definition.state !== undefined) return { ending };
    return { ending, late: work.then((late) => this.#conclude(late)) };
  }

  #attempt(): Soon<RunOutcome> {
    const { state, resource } = this.#call.tool.definition;
    const thrown = (error: unknown): RunOutcome => this.#thrown(error);
    const returned = (data: unknown): RunOutcome => {
      try {
        this.#handlerReturned = true;
        this.#stateJson = this.#state?.serialise(this.#ctx.state);
        return { status: 'succeeded', data };
      } catch (error) {
        return thrown(error);
      }
    };
    const handle = (): Soon<RunOutcome> => {
      try {
        this.#handlerStarted = true;
        const data: unknown = this.#handler(this.#call.arguments(), this.#ctx);
        return isThenable(data) ? Promise.resolve(data).then(returned, thrown) : returned(data);
      } catch (error) {
        return thrown(error);
      }
    };
    return state === undefined && resource === undefined ? handle() : this.#acquire().then(handle, thrown);
  }

  async #acquire(): Promise<void> {
    const { definition } = this.#call.tool;
    if (definition.state !== undefined) {
      this.#state = await this.#states.take(this.#call, this.#ctx.signal);
      this.#ctx.state = this.#state.value;
      this.#ctx.signal.throwIfAborted();
    }
    if (definition.resource !== undefined) {
      this.#ctx.resource = await definition.resource.acquire(this.#call.arguments(), this.#ctx);
      this.#holdsResource = true;
      this.#ctx.signal.throwIfAborted();
    }
  }

  #thrown(error: unknown): RunOutcome {
    if (isToolError(error) && error.outcome === 'unknown') return { status: 'unknown', error };
    const cause = this.#deadline.stop?.cause;
    return { status: cause === 'cancel' || cause === 'shutdown' ? 'cancelled' : 'failed', error };
  }

  /** Gives what `finalize` threw, if anything. */
  async #finalize(outcome: RunOutcome): Promise<{ error: unknown } | undefined> {
    if (!this.#holdsResource) return undefined;
    this.#holdsResource = false;
    const finalizing = async (): Promise<true> => {
      await this.#call.tool.definition.resource?.finalize(this.#ctx.resource, outcome, this.#ctx);
      return true;
    };
    try {
      if (await within(this.#deadline.seconds, finalizing())) return undefined;
      throw new ToolError('The tool did not release its resource in time.', { outcome: 'unknown' });
    } catch (error) {
      if (outcome.status !== 'succeeded') this.#call.log.error({ err: error }, 'finalize() failed too');
      return { error };
    }
  }

  #conclude(outcome: RunOutcome): Soon<Ending> {
    if (!this.#holdsResource && this.#state === undefined) return this.#present(outcome, undefined);
    return this.#finalize(outcome).then(async (fault) => {
      await this.#releaseState(outcome.status === 'succeeded' && fault === undefined);
      return this.#present(outcome, fault);
    });
  }

  /** `fault` is what `finalize` threw. */
  #present(outcome: RunOutcome, fault: { error: unknown } | undefined): Soon<Ending> {
    const [call, ctx, elapsed] = [this.#call, this.#ctx, performance.now() - this.#startedAt];
    let made: Soon<Ending>;
    if (outcome.status !== 'succeeded') made = call.fit(this.#unsuccessful(outcome.status, outcome.error));
    else if (fault !== undefined) made = call.failed(fault.error);
    else made = succeeded(call, outcome.data, ctx, this.#share, this.#deadline.stop?.cause === 'crash');
    return andThen(made, (ending) => {
      ending.outcome.metadata = Object.assign(metadataOf(call, ctx), ending.outcome.metadata);
      if (call.masking?.hasMasked) ending.outcome.metadata.masked = true;
      ending.outcome.execution_time_ms = Math.round(elapsed * 1000) / 1000;
      if (ending.code !== null && this.#mayHaveActed(outcome, fault)) ending.outcome.may_have_acted = true;
      if (this.#steps !== undefined) ending.outcome.steps = this.#steps.taken();
      return ending;
    });
  }

  /**
   * Only the tool can say that its work did not happen. A fault in its code may come after the effect, and so may a stop. So may
   * a `ToolError` that it did not write itself, such as that of a later request or of the limit on its state.
   */
  #mayHaveActed(outcome: RunOutcome, fault: { error: unknown } | undefined): boolean {
    if (!this.#handlerStarted) return false;
    if (this.#deadline.stop !== undefined || this.#call.hasReachedOut) return true;
    if (outcome.status !== 'succeeded' && this.#handlerReturned) return true;
    const error = outcome.status === 'succeeded' ? fault?.error : outcome.error;
    return !isToolError(error) || error.mayHaveActed;
  }

  async #releaseState(keeps: boolean): Promise<void> {
    const state = this.#state;
    this.#state = undefined;
    await state?.release(keeps ? this.#stateJson : undefined);
  }

  #unsuccessful(status: RunOutcome['status'], error: unknown): Ending {
    const { stop } = this.#deadline;
    if (stop === undefined) return this.#call.failed(error);
    const said = isToolError(error) ? ` ${this.#call.cleanText(error.message)}` : '';
    const actor = stop.cause === 'cancel' ? stop.by : undefined;
    if (status === 'unknown') {
      return { ...failure('outcome_unknown', describeStop(stop) + (said || ' The tool has not stopped.')), actor };
    }
    const partial = this.#handlerStarted && this.#call.tool.definition.risk !== 'safe';
    const happened = describeStop(stop) + (said || (partial ? ' It stopped, perhaps with part of its work done.' : ''));
    return { ...failure(STOP_CODES[stop.cause], happened), actor };
  }
}

/** A tool may return another library's promise, such as a query that runs when it is awaited. */
function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof value === 'object' && value !== null && 'then' in value && typeof value.then === 'function';
}
