import type { JsonObject } from '../contract/fields.ts';
import type { Role } from '../contract/principal.ts';

interface LogMethod {
  (message: string): void;
  (fields: object, message?: string): void;
}

export type ToolLog = Record<'debug' | 'info' | 'warn' | 'error', LogMethod>;

export interface WorkspacePath {
  /** With every link followed. Open this one. */
  absolute: string;
  /** From the workspace's root, with forward slashes. Show this one. */
  relative: string;
}

export type Access = 'read' | 'write';

export interface Workspace {
  readonly root: string;
  /** Finds where a path really leads, or throws a `ToolError` if tools may not go there. The file need not exist. */
  resolve(path: string, access: Access): Promise<WorkspacePath>;
}

export interface SpawnOptions {
  /** A folder in the workspace. Its root if absent. */
  cwd?: string | undefined;
  /** Lets the program change the workspace. Only the sandbox can enforce the lack of this and of `network`. */
  write?: boolean;
  network?: boolean;
  /** Added to a minimal environment. */
  env?: Readonly<Record<string, string>>;
}

export interface Spawned {
  stdout: string;
  stderr: string;
  /** 128 plus the number of a signal that ended it. */
  code: number;
  /** The middle of a long output is left out. */
  truncated: boolean;
  /** Present if processes that it left running were ended, or if its output was not UTF-8. */
  notes?: string[];
}

export interface FetchOptions {
  method?: string;
  headers?: Record<string, string> | Headers | [string, string][] | undefined;
  body?: string | Uint8Array | URLSearchParams | undefined;
  signal?: AbortSignal | undefined;
}

export interface ToolContext {
  readonly callId: string;
  readonly principal: { readonly name: string; readonly roles: readonly Role[]; readonly groups: readonly string[] };
  readonly sessionId: string | null;
  readonly attributes: Readonly<JsonObject>;
  /** Aborts on timeout, cancellation and forced shutdown. A handler that stops must throw, not return. */
  readonly signal: AbortSignal;
  /** Adds the call's id to each line, and scrubs its secrets. */
  readonly log: ToolLog;
  /** What the host application gave to `createToolbooth`. */
  readonly dependencies: Readonly<Record<string, unknown>>;
  /** What a tool puts here becomes the envelope's `metadata`. */
  readonly metadata: JsonObject;
  readonly workspace: Workspace;
  /**
   * `fetch` under the network guard, which ends when `signal` aborts. It throws a `ToolError`, whose outcome is `unknown` if
   * a request that is no GET or HEAD may have arrived.
   */
  fetch(url: string | URL, options?: FetchOptions): Promise<Response>;
  /** Runs a program under the process guard, until it ends or `signal` aborts. No shell reads `args`. */
  spawn(program: string, args?: readonly string[], options?: SpawnOptions): Promise<Spawned>;
}

/** Whose a call is. */
export type Conversation = Pick<ToolContext, 'principal' | 'sessionId' | 'attributes'>;

export interface Progress {
  progress: number;
  total?: number;
  message?: string;
}

export interface RunContext<Resource = unknown, State = object> extends ToolContext {
  /** For a tool that declares `state`. What it holds when `run` returns is kept for the session's next call. */
  state: State;
  readonly resource: Resource;
  /** Tells an MCP client that is waiting how far the work is. A number no higher than the last is dropped. */
  progress(done: number, total?: number, message?: string): void;
  /** Times `work` as a step in the call's trace, and gives what it gives. */
  step<Value>(name: string, work: () => Value | Promise<Value>): Promise<Value>;
  /** Marks this moment in the call's trace. */
  step(name: string, detail?: JsonObject): void;
  /**
   * The fingerprint of the preview that was approved, or its text if it had none. The server compares it just before the call
   * starts. A tool that can compare it under its own lock closes the gap that remains.
   */
  readonly approvedFingerprint: string | undefined;
}
