import type { Static, TSchema } from 'typebox';
import type { ContentBlock } from '../contract/content.ts';
import type { JsonObject } from '../contract/fields.ts';
import type { PreviewKind, Review } from '../contract/preview.ts';
import type { Risk } from '../contract/risk.ts';
import type { RunContext, ToolContext } from './context.ts';

type Awaitable<Value> = Value | Promise<Value>;

export interface RiskRating {
  risk: Risk;
  /** Shown to the approver, or to the model if the call is blocked. */
  reason?: string;
}

export interface Preview {
  text: string;
  /** Identifies the state that `text` describes. If it differs when the call is about to run, the approval is stale. `text` if absent. */
  fingerprint?: string;
  /** Whether the call destroys something that exists. An edit that changes the fingerprint then needs another approval. */
  replaces?: boolean;
  /** How the console and the command line colour `text`. */
  kind?: PreviewKind;
  /** The parts of `text` to mark. */
  risky?: readonly string[];
  /** For a call that runs a program. */
  sandboxed?: boolean;
  /** The changes of a draft, which the built-in tools give. */
  draft?: Review;
}

/** What `finalize` learns. `unknown` includes a handler that was told to stop and has not. */
export type RunOutcome =
  { status: 'succeeded'; data: unknown } | { status: 'failed' | 'cancelled' | 'unknown'; error: unknown };

// Taken from a method so that its parameters are bivariant, and any tool fits a list of tools.
type RiskHook<Args> = { rate(args: Args, ctx: ToolContext): Awaitable<Risk | RiskRating> }['rate'];
type TurnHook<Data> = { ends(data: Data): boolean }['ends'];

export interface Tool<Args = JsonObject, Data = unknown, Resource = unknown, State = object> {
  /** Matches `[a-zA-Z_][a-zA-Z0-9_-]{0,63}`, which every model provider accepts. */
  name: string;
  description: string;
  /** Dotted for nested groups. `general` if absent. */
  category?: string;
  /** A JSON Schema for an object. A property may be marked `secret: true`, and may list `aliases`. */
  inputSchema: object;
  outputSchema?: object;
  /** `caution` if absent. A function rates each call, and must change nothing. */
  risk?: Risk | RiskHook<Args>;
  /** What listings show when `risk` is a function. `caution` if absent. */
  usualRisk?: Risk;
  run(args: Args, ctx: RunContext<Resource, State>): Awaitable<Data>;
  /** Tells the approver what the call would do. It must change nothing. */
  preview?(args: Args, ctx: ToolContext): Awaitable<Preview>;
  /** What the model is shown. By default a string result as it is, and any other as JSON. */
  present?(data: Data, args: Args, ctx: ToolContext): Awaitable<string | ContentBlock[]>;
  resource?: {
    acquire(args: Args, ctx: ToolContext): Awaitable<Resource>;
    /** Follows every successful `acquire`, once. If it throws after a success, the call fails. */
    finalize(resource: Resource, outcome: RunOutcome, ctx: ToolContext): Awaitable<unknown>;
  };
  /** Gives the first values of `ctx.state`. The tools of one session share it, and take turns. */
  state?(): State;
  /** What a model must be shown before its first call in a session. */
  documents?: string | readonly string[];
  /** Headings that divide what the model is shown. With this, a long text loses the middle of each section, and not its end. */
  sections?: readonly string[];
  /** Arguments that hold a path in the workspace, or a URL. Policy sees where each leads, however it was spelt. */
  paths?: readonly string[];
  /** Arguments that only library code may set. Each needs a default. */
  hidden?: readonly string[];
  /** Other names that can be called but are not listed. */
  aliases?: readonly string[];
  tags?: readonly string[];
  examples?: readonly { description?: string; arguments: JsonObject }[];
  /** Change it when the tool's meaning changes, and calls held under the old one go stale. */
  version?: string | number;
  /** What the tool acts on, such as an account or a folder. Calls held for another target go stale. */
  target?: string;
  /**
   * For a tool whose `argument` names one of several targets: what each name stands for. A held call or a grant then depends
   * on the one that it names, in the place of `target`.
   */
  targets?: { argument: string; byName: Readonly<Record<string, string>> };
  timeoutSeconds?: number;
  /** `true`, or else `false` or the reason why not, naming the missing setting. A function is asked on every use. */
  available?: boolean | string | (() => boolean | string);
  /** Sets `ends_turn` when the tool succeeds. A function decides by the result. */
  endsTurn?: boolean | TurnHook<Data>;
  /** `false` leaves the tool out of MCP. */
  mcp?: boolean;
}

/** All of a tool but how it runs. */
export type Definition<Args = JsonObject, Data = unknown> = Omit<Tool<Args, Data>, 'run'>;

/** Gives a tool's functions the types of its schema. It changes nothing at run time. */
export function defineTool<const Schema extends TSchema, Data, Resource = undefined, State extends object = JsonObject>(
  tool: Tool<Static<Schema>, Data, Resource, State> & { inputSchema: Schema },
): Tool<Static<Schema>, Data, Resource, State> {
  return tool;
}
