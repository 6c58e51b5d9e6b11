import type { Redactor } from '../audit/redact.ts';
import type { Caller } from '../access/caller.ts';
import type { CatalogTool } from '../catalog/entry.ts';
import type { Masking } from '../catalog/options.ts';
import type { Selection } from '../catalog/selection.ts';
import type { ErrorCode } from '../contract/call.ts';
import type { JsonObject } from '../contract/fields.ts';
import type { Principal } from '../contract/principal.ts';
import { mayHaveEffects } from '../guards/network/guard.ts';
import { scrubbedLog } from '../base/log/logger.ts';
import type { Source } from '../base/log/tracing.ts';
import { writeExactly } from '../base/text/numbers.ts';
import type { Scrubber } from '../base/text/scrubber.ts';
import type { FetchOptions, Progress, Spawned, SpawnOptions, ToolLog } from '../sdk/context.ts';
import { isToolError } from '../sdk/tool-error.ts';
import { Deadline } from './run/deadline.ts';
import { type Ending, failure, markAsMasked } from './ending.ts';
import type { Audience } from './admit/gate.ts';
import { Whereabouts } from './homes/whereabouts.ts';
import { fitOutput } from './run/long-output.ts';
import { readArguments } from './store/row.ts';
import type { Replica, Runtime } from './replica.ts';
import type { ParkedCall, ParkedContext, Parking } from './store/parked.ts';
import type { StepContext } from './submission.ts';

const TOOL_ERROR_CODES: Record<string, ErrorCode> = {
  unknown: 'outcome_unknown',
  stale: 'stale_approval',
  timeout: 'timeout',
};

export interface Invoked {
  id: string;
  tool: CatalogTool;
  /** Normalised and valid. */
  args: JsonObject;
  caller: Caller;
  sessionId: string | null;
  attributes: JsonObject;
  onProgress?: ((progress: Progress) => void) | undefined;
  turn?: string | undefined;
  /** Present for a workflow's step. */
  step?: StepContext | undefined;
  source?: Source | undefined;
  /** The caller's tools at the door that it came through. */
  selection?: Selection;
  /** Present if it was parked. */
  parked?: Pick<ParkedContext, 'site'>;
}

/** A valid call to a tool: what its hooks and its handler are given, and how their words are made safe to keep. */
export class Invocation {
  readonly id: string;
  readonly tool: CatalogTool;
  /** As it was when the call was made. */
  readonly caller: Caller;
  /** With the rights that the caller has now. */
  readonly principal: Principal;
  /** For policy, which changes nothing. A tool gets copies. */
  readonly args: Readonly<JsonObject>;
  readonly attributes: Readonly<JsonObject>;
  readonly sessionId: string | null;
  readonly onProgress: Invoked['onProgress'];
  readonly exactJson: string;
  /** The arguments as anyone may see them. A long number is a string here, which no reader rounds. */
  readonly shownJson: string;
  /** Knows this call's secret arguments too. */
  readonly scrubber: Scrubber;
  readonly redactor: Redactor;
  /** Present if its tool has a mask. */
  readonly masking: Masking | undefined;
  readonly replica: Replica;
  /** The runtime that its tool comes from. */
  readonly runtime: Runtime;
  readonly where: Whereabouts;
  /** Through its context, its tool has sent a write that was not refused, or has run a program that could change things. */
  hasReachedOut = false;
  readonly #invoked: Invoked;
  #log: ToolLog | undefined;
  #sent = 0;

  constructor(replica: Replica, runtime: Runtime, call: Invoked) {
    const { shown, secrets } = call.tool.arguments.mask(call.args);
    this.id = call.id;
    this.tool = call.tool;
    this.caller = call.caller;
    this.principal = runtime.keyring.rightsOf(call.caller.credential, call.caller.principal) ?? call.caller.principal;
    this.args = call.args;
    this.attributes = call.attributes;
    this.sessionId = call.sessionId;
    this.onProgress = call.onProgress;
    const isForeign = call.tool.executor.kind === 'upstream';
    this.exactJson = isForeign ? writeExactly(call.args) : JSON.stringify(call.args);
    // The call's own secrets are not scrubbed here, or an agent could hide an argument from the approver by repeating it as a secret.
    const isSame = shown === call.args && !isForeign;
    this.shownJson = runtime.scrubber.json(isSame ? this.exactJson : JSON.stringify(shown));
    this.scrubber = runtime.scrubber.with(secrets);
    this.redactor = runtime.redactor.with(this.scrubber);
    this.masking = call.tool.mask?.begin();
    this.replica = replica;
    this.runtime = runtime;
    this.#invoked = call;
    this.where = new Whereabouts(this, call.parked);
  }

  get selection(): Selection {
    return this.#invoked.selection ?? this.runtime.catalog.selectionOf(this.principal);
  }

  get source(): Source | undefined {
    return this.#invoked.source;
  }

  get step(): StepContext | undefined {
    return this.#invoked.step;
  }

  get audience(): Audience {
    return { principal: this.principal.name, sessionId: this.sessionId, turn: this.#invoked.turn };
  }

  get log(): ToolLog {
    this.#log ??= scrubbedLog(
      this.replica.log.child({ call_id: this.id, request_id: this.source?.request_id, tool: this.tool.name }),
      this.scrubber,
    );
    return this.#log;
  }

  /** What another replica, or this one later, needs in order to pick the call up. */
  parking(previewFingerprint?: string): Parking {
    const { tool, caller, principal, source, step } = this;
    const { workspacePlace: place, siteName: site } = this.where;
    const context: ParkedContext = {
      principal,
      source,
      step,
      site,
      preview_fingerprint: previewFingerprint,
    };
    const [fingerprint] = tool.fingerprintsFor(this.args);
    return {
      tool_fingerprint: fingerprint,
      credential: caller.credential,
      place,
      lane: [fingerprint, caller.credential, place, principal.name].join(' '),
      context: JSON.stringify(context),
      exact_arguments: this.exactJson === this.shownJson ? undefined : this.exactJson,
    };
  }

  withArguments(args: JsonObject): Invocation {
    return new Invocation(this.replica, this.runtime, { ...this.#invoked, args });
  }

  /** A copy each time, so that no hook can change what a later one sees, or what runs. */
  arguments(): JsonObject {
    return this.tool.executor.kind === 'upstream' ? readArguments(this.exactJson) : JSON.parse(this.exactJson);
  }

  deadline(): Deadline {
    const { limits, settings } = this.replica;
    const seconds = this.tool.definition.timeoutSeconds ?? limits.tool_seconds;
    return new Deadline(seconds, settings.abort_grace_seconds, (err, isThrown) =>
      this.log.error(
        { err },
        isThrown ? 'The tool threw an error that nothing caught' : 'A promise of the tool was rejected with no handler',
      ),
    );
  }

  async fetch(url: string | URL, options: FetchOptions, stop: AbortSignal): Promise<Response> {
    // A service would take two requests under one key for the same one.
    const sent = mayHaveEffects(url, options) ? ++this.#sent : 0;
    const signal = options.signal ? AbortSignal.any([stop, options.signal]) : stop;
    const callId = sent > 1 ? `${this.id}-${sent}` : this.id;
    const response = await this.runtime.network.fetch(url, { ...options, callId, signal, staysSafe: false });
    if (sent > 0 && (response.status < 400 || response.status >= 500)) this.hasReachedOut = true;
    return response;
  }

  spawn(program: string, args: readonly string[], options: SpawnOptions, stop: AbortSignal): Promise<Spawned> {
    if (options.write || options.network) this.hasReachedOut = true;
    const { processes, surroundings } = this.where.site;
    return processes.spawn(program, args, options, stop, surroundings);
  }

  /** Text that the tool gave, as it may be stored and shown. */
  cleanText(text: string): string {
    const scrubbed = this.scrubber.text(text);
    return this.masking?.text(scrubbed) ?? scrubbed;
  }

  /** The same for JSON text. */
  cleanJson(json: string): string {
    const scrubbed = this.scrubber.json(json);
    return this.masking?.json(scrubbed) ?? scrubbed;
  }

  /** Says so if anything was masked, and cuts the output of an ending that has been cleaned. An error keeps its end, which says what to do next. */
  fit(ending: Ending, dataText?: string): Ending {
    if (this.masking?.hasMasked) markAsMasked(ending);
    if (ending.outcome.output.length <= this.replica.limits.output_characters) return ending;
    const sections = this.tool.definition.sections ?? (ending.code === null ? undefined : []);
    return fitOutput(ending, {
      id: this.id,
      selection: this.selection,
      limits: this.replica.limits,
      sections,
      dataText,
    });
  }

  /** The ending for something that the tool's code threw. Only a `ToolError` was written for the model. */
  failed(error: unknown): Ending {
    if (!isToolError(error)) {
      this.log.error({ err: error }, 'The tool threw an error');
      return failure(
        'tool_error',
        `The tool ${this.tool.name} failed with an internal error. The server's log has it under the call id ${this.id}.\n` +
          'Tell the user, rather than repeat the call.',
      );
    }
    const message = this.cleanText(error.message || 'The tool failed.');
    return this.fit(failure(TOOL_ERROR_CODES[error.outcome] ?? 'tool_error', message));
  }
}

/** A parked call, read back. Undefined if the runtime lacks the tool that it was made for. */
export function resumed(replica: Replica, runtime: Runtime, parked: ParkedCall): Invocation | undefined {
  const { id, args, credential, session_id: sessionId, attributes } = parked;
  const { principal, source, step } = parked.context;
  const tool = runtime.catalog.findSame(parked.tool_name, parked.tool_fingerprint);
  const caller = { credential, principal };
  return (
    tool &&
    new Invocation(replica, runtime, {
      id,
      tool,
      args,
      caller,
      sessionId,
      attributes,
      source,
      step,
      parked: parked.context,
    })
  );
}
