import { digest } from '../../base/text/json.ts';
import { RequestError } from '../../contract/errors.ts';
import type { Invocation } from '../invocation.ts';
import type { CallReads } from '../store/read.ts';
import type { CallRow } from '../store/row.ts';
import type { Submission } from '../submission.ts';
import type { Identified } from './assess.ts';

/** How a request that has an idempotency key is known again. */
export interface Keyed {
  /** A digest of the principal and its key. */
  key: string;
  /**
   * A digest of the request. It outlives the call's secrets, and a key can often be guessed, so it must not depend on them:
   * a reader of the table could otherwise try every PIN against it.
   */
  request: string;
  /** Whether this is the request that made the call. */
  made(call: CallRow): boolean;
}

export const keyDigestOf = (principal: string, key: string): string => digest([principal, key]);

export function keyedOf(principal: string, submission: Submission, identified: Identified): Keyed | undefined {
  const { idempotencyKey: key, name, sessionId, attributes } = submission;
  if (key === undefined) return undefined;
  const digestWith = (args: unknown): string => digest([key, name, args, sessionId, attributes]);
  const request = digestWith(identified.withoutSecrets);
  return {
    key: keyDigestOf(principal, key),
    request,
    made(call): boolean {
      // A migration erased the digests that depended on secrets.
      if (call.request_digest === null)
        return (
          digest([call.tool_name, call.session_id, call.attributes]) ===
          digest([identified.toolName, sessionId, attributes])
        );
      // What counts as a secret may have changed since, as when the tool has gone.
      return call.request_digest === request || call.request_digest === digestWith(submission.arguments);
    },
  };
}

/**
 * The same for requests that would be one question to an approver. It is erased when the call stops waiting. A new call
 * stores the first, and any other finds a call that was stored under the tool's other fingerprint.
 */
export function pendingDigestsOf({ principal, sessionId, attributes, tool, args }: Invocation): [string, ...string[]] {
  const under = (fingerprint: string): string => digest([principal.name, sessionId, attributes, fingerprint, args]);
  const [first, ...others] = tool.fingerprintsFor(args);
  return [under(first), ...others.map(under)];
}

/** What a new call may turn out to repeat. */
export interface CallIdentity {
  principal: string;
  keyed: Keyed | undefined;
  pendingDigest?: string | undefined;
}

/** The call that has this one's key or, if it has none, the pending call that is identical to it. */
export async function findRepeated(
  reads: CallReads,
  { principal, keyed, pendingDigest }: CallIdentity,
): Promise<CallRow | undefined> {
  if (keyed === undefined)
    return pendingDigest === undefined ? undefined : reads.byPendingDigest(principal, pendingDigest);
  const existing = await reads.byKey(keyed.key);
  if (existing === undefined || keyed.made(existing)) return existing;
  throw new RequestError(
    'idempotency_key_reused',
    `This Idempotency-Key belongs to the call ${existing.id}, which was a different request. Use a new key.`,
  );
}
