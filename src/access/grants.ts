import { isDeepStrictEqual } from 'node:util';
import type { Keyring } from './keyring.ts';
import type { Grant } from '../contract/access.ts';
import type { JsonObject } from '../contract/fields.ts';
import { isRiskier, type Risk } from '../contract/risk.ts';
import { type Condition, compileCondition, factsOf } from '../policy/condition.ts';
import type { Question } from '../policy/question.ts';
import { digest } from '../base/text/json.ts';
import { type Kind, type RecordRow, showRecord } from './records.ts';

export interface GrantRow extends RecordRow {
  expires_at: Date;
  call_id: string;
  principal: string;
  session_id: string | null;
  /** These two are null only if the call had been removed before grants began to keep them. */
  credential: string | null;
  attributes: JsonObject | null;
  tool_name: string;
  tool_fingerprint: string;
  risk: Risk;
  arguments_digest: string | null;
  condition: string | null;
  /** Those of its call, in a listing. */
  covered?: JsonObject | null;
}

export const GRANTS: Kind<GrantRow, Grant> = {
  noun: 'grant',
  table: 'grants',
  more: '(SELECT arguments FROM calls WHERE id = call_id AND arguments_digest IS NOT NULL AND size <= 16384) AS covered',
  active: 'revoked_at IS NULL AND expires_at > now()',
  revoked: 'grant_revoked',
  subject: 'tool_name, principal, session_id',
  show(row): Grant {
    const { call_id, principal, session_id, tool_name, risk, condition: when } = row;
    const scope = row.arguments_digest === null ? 'tool' : 'arguments';
    return {
      ...showRecord(row),
      expires_at: row.expires_at.toISOString(),
      call_id,
      principal,
      session_id,
      tool_name,
      risk,
      scope,
      when,
      arguments: row.covered ?? null,
      attributes: row.attributes ?? {},
    };
  },
};

/** A grant's row is never removed, so it must not be made of arguments that hold a secret. */
export function argumentsDigest(grantId: string, args: unknown): string {
  return digest([grantId, args]);
}

/** The tool's fingerprint keeps a grant from passing to a tool that has changed, or to another of its targets. */
export type FindGrant = (
  question: Question,
  call: { sessionId: string | null; tool: { fingerprintsFor: (args: unknown) => readonly string[] }; args: unknown },
  keyring: Keyring,
) => GrantRow | undefined;

/** `seconds_left` is by the database's clock. */
export async function indexGrants(
  rows: readonly (GrantRow & { seconds_left: number })[],
  readAt: number,
): Promise<FindGrant> {
  const index = new Map<string, { row: GrantRow; endsAt: number; condition: Condition | undefined }[]>();
  const conditions = new Map<string, Condition>();
  for (const row of rows) {
    const { condition: source } = row;
    if (source !== null && !conditions.has(source))
      conditions.set(source, await compileCondition(source).catch(() => ({ test: () => false, guards: [] })));
    const key = JSON.stringify([row.principal, row.session_id, row.tool_fingerprint]);
    const grant = {
      row,
      endsAt: readAt + row.seconds_left * 1000,
      condition: source === null ? undefined : conditions.get(source),
    };
    if (index.get(key)?.push(grant) === undefined) index.set(key, [grant]);
  }
  return (question, { sessionId, tool, args }, keyring) =>
    tool
      .fingerprintsFor(args)
      .flatMap((fingerprint) => index.get(JSON.stringify([question.principal.name, sessionId, fingerprint])) ?? [])
      .find(
        ({ row, endsAt, condition }) =>
          endsAt > performance.now() &&
          (row.credential === null || keyring.rightsOf(row.credential, question.principal) !== undefined) &&
          (row.attributes === null || isDeepStrictEqual(row.attributes, question.attributes)) &&
          !isRiskier(question.risk, row.risk) &&
          (row.arguments_digest === null || row.arguments_digest === argumentsDigest(row.id, args)) &&
          (condition === undefined || factsOf(question).every((facts) => condition.test(facts) === true)),
      )?.row;
}
