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

  run(): Promise<Executed> {
    return this.#deadline.owning(() => this.#run());
  }

  async #run(): Promise<Executed> {
    let work: Promise<RunOutcome> | undefined;
    const outcome = await this.#deadline.watch(() => (work = this.#attempt()));
    const { stop } = this.#deadline;
    // A tool that has effects may still be having them, so it ends as any other that was told to stop.
    if (stop?.cause === 'crash' && this.#handlerStarted && isAlwaysSafe(this.#call.tool))
      return { ending: await this.#conclude({ status: 'failed', error: stop.error }) };
    if (outcome !== undefined) return { ending: await this.#conclude(outcome) };

    const error = this.#ctx.signal.reason;
    if (!this.#handlerStarted) {
      // Only `acquire` is stuck. The handler will never start, and whatever is acquired is given back.
      work?.then((late) => this.#finalize(late).then(() => this.#releaseState(false))).catch(() => {});
      return { ending: await this.#conclude(this.#thrown(error)) };
    }
    const ending = await this.#conclude({ status: 'unknown', error });
    // A late result cannot be trusted once the handler's resource has been finalized, or its state given up.
    const { definition } = this.#call.tool;
    if (definition.resource !== undefined || definition.state !== undefined || work === undefined) return { ending };
    return { ending, late: work.then((late) => this.#conclude(late)) };
  }

  async #attempt(): Promise<RunOutcome> {
    const { definition } = this.#call.tool;
    try {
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
      this.#handlerStarted = true;
      const data = await this.#handler(this.#call.arguments(), this.#ctx);
      this.#stateJson = this.#state?.serialise(this.#ctx.state);
      return { status: 'succeeded', data };
    } catch (error) {
      return this.#thrown(error);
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

  async #conclude(outcome: RunOutcome): Promise<Ending> {
    const fault = await this.#finalize(outcome);
    if (this.#state !== undefined) await this.#releaseState(outcome.status === 'succeeded' && fault === undefined);
    const elapsed = performance.now() - this.#startedAt;
    let ending: Ending;
    if (outcome.status !== 'succeeded') ending = this.#call.fit(this.#unsuccessful(outcome.status, outcome.error));
    else if (fault !== undefined) ending = this.#call.failed(fault.error);
    else
      ending = await succeeded(
        this.#call,
        outcome.data,
        this.#ctx,
        this.#share,
        this.#deadline.stop?.cause === 'crash',
      );
    ending.outcome.metadata = { ...metadataOf(this.#call, this.#ctx), ...ending.outcome.metadata };
    ending.outcome.execution_time_ms = Math.round(elapsed * 1000) / 1000;
    if (this.#steps !== undefined) ending.outcome.steps = this.#steps.taken();
    return ending;
  }

  async #releaseState(keeps: boolean): Promise<void> {
    const state = this.#state;
    this.#state = undefined;
    await state?.release(keeps ? this.#stateJson : undefined);
  }

  #unsuccessful(status: RunOutcome['status'], error: unknown): Ending {
    const { stop } = this.#deadline;
    if (stop === undefined) return this.#call.failed(error);
    const said = isToolError(error) ? ` ${this.#call.scrubber.text(error.message)}` : '';
    const actor = stop.cause === 'cancel' ? stop.by : undefined;
    if (status === 'unknown') {
      return { ...failure('outcome_unknown', describeStop(stop) + (said || ' The tool has not stopped.')), actor };
    }
    const partial = this.#handlerStarted && this.#call.tool.definition.risk !== 'safe';
    const happened = describeStop(stop) + (said || (partial ? ' It stopped, perhaps with part of its work done.' : ''));
    return { ...failure(STOP_CODES[stop.cause], happened), actor };
  }
}
