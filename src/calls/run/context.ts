import type { JsonObject } from '../../contract/fields.ts';
import type { ToolContext, ToolLog } from '../../sdk/context.ts';
import type { Deadline } from './deadline.ts';
import type { Invocation } from '../invocation.ts';

/** What a tool's functions are given as `ctx`. */
export class CallContext implements ToolContext {
  // Most calls use neither, and they are costly to make. They are own properties, so that a spread keeps them, and their
  // getters are shared: V8 keeps a fresh pair of accessors in its old space, where it would hold on to the whole call.
  static readonly #LAZY: PropertyDescriptorMap = {
    signal: {
      enumerable: true,
      get(this: CallContext): AbortSignal {
        return this.#deadline.controller.signal;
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
  readonly callId: string;
  readonly principal: ToolContext['principal'];
  readonly sessionId: string | null;
  readonly attributes: JsonObject;
  readonly dependencies: ToolContext['dependencies'];
  readonly metadata: JsonObject = {};
  readonly workspace: ToolContext['workspace'];
  readonly fetch: ToolContext['fetch'] = (url, options = {}) => this.#call.fetch(url, options, this.signal);
  readonly spawn: ToolContext['spawn'] = (program, args = [], options = {}) =>
    this.#call.services.processes.spawn(program, args, options, this.signal);
  readonly #call: Invocation;
  readonly #deadline: Deadline;

  /** For the built-in tools that work on the server itself. */
  static invocationOf(ctx: ToolContext): Invocation {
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
    this.attributes = JSON.parse(JSON.stringify(call.attributes));
    this.dependencies = call.services.dependencies;
    this.workspace = call.services.workspace;
    Object.defineProperties(this, CallContext.#LAZY);
  }
}
