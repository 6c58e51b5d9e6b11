import type { JsonObject } from './fields.ts';

/** Every fault of a request itself, with its HTTP status. A tool's failure is an envelope, never one of these. */
export const PROBLEM_STATUS = {
  invalid_json: 400,
  bad_request: 400,
  unauthorized: 401,
  forbidden: 403,
  self_approval: 403,
  foreign_origin: 403,
  not_found: 404,
  already_decided: 409,
  already_voted: 409,
  revision_conflict: 409,
  stale_approval: 409,
  not_unknown: 409,
  draft_in_use: 409,
  body_too_large: 413,
  unsupported_media_type: 415,
  invalid_request: 422,
  invalid_config: 422,
  unknown_principal: 422,
  json_too_deep: 422,
  idempotency_key_reused: 422,
  overloaded: 429,
  too_many_pending: 429,
  internal_error: 500,
  database_unavailable: 503,
  identity_unavailable: 503,
  replica_unavailable: 504,
  shutting_down: 503,
} as const;
export type ProblemCode = keyof typeof PROBLEM_STATUS;

/** A refused request. HTTP sends it as a problem document, and the library throws it. */
export class RequestError extends Error {
  override readonly name: string = 'RequestError';
  readonly code: ProblemCode;
  readonly status: number;
  /** Further fields of the problem document. */
  readonly extensions: JsonObject;

  constructor(code: ProblemCode, detail: string, extensions: JsonObject = {}) {
    super(detail);
    this.code = code;
    this.status = PROBLEM_STATUS[code];
    this.extensions = extensions;
  }
}

/** What `work` gives, or undefined if it is refused as `not_found`. */
export function ifFound<Value>(work: Promise<Value>): Promise<Value | undefined> {
  return work.catch((error: unknown) =>
    error instanceof RequestError && error.code === 'not_found' ? undefined : Promise.reject(error),
  );
}

/** The client got no answer, or one that is not this server's, such as a proxy's. What it asked may have happened. */
export class NoAnswerError extends Error {
  override readonly name: string = 'NoAnswerError';
}

/** Why the server will not start, in words that are complete without a stack trace. */
export class StartupError extends Error {
  override readonly name: string = 'StartupError';
}

/** Reports every fault together, so that one edit can mend them all. */
export function refuseToStart(subject: string, faults: readonly string[]): StartupError {
  return new StartupError(`${subject}:\n${faults.map((fault) => `  ${fault}`).join('\n')}`);
}

export function messageOf(error: unknown): string {
  // Node reports a refused connection to a name with several addresses as an AggregateError with no message.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join('; ');
  // OpenSSL's own message is a line of its source.
  if (error instanceof Error && 'library' in error && 'reason' in error) return `TLS failed: ${String(error.reason)}`;
  return error instanceof Error ? error.message : String(error);
}

/** The `code` that Node, Fastify and Postgres put on their errors. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}
