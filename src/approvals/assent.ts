import { isDeepStrictEqual } from 'node:util';
import { argumentsDigest } from '../access/grants.ts';
import { admit } from '../calls/admit/admission.ts';
import { resumed } from '../calls/invocation.ts';
import { orphanSeconds } from '../calls/run/claimer.ts';
import { type CallRow, envelopeOf } from '../calls/store/row.ts';
import type { Replica, Runtime } from '../calls/replica.ts';
import type { HeldRow } from '../calls/store/parked.ts';
import type { Assent, StoredGrant, Vote } from '../calls/store/vote.ts';
import type { Remember } from '../contract/access.ts';
import type { Ballot } from '../contract/approval.ts';
import { messageOf, RequestError } from '../contract/errors.ts';
import type { JsonObject } from '../contract/fields.ts';
import { personName } from '../contract/principal.ts';
import { counts, takesAnyOne, type Voter } from '../contract/voters.ts';
import { compileCondition } from '../policy/condition.ts';
import { type Tally, unmetOf } from '../policy/tally.ts';
import { prepareEdit } from './edit.ts';

export type PendingRow = CallRow & { tally: Tally; votes_cast: number; revision: number };

export function requireRevision(row: PendingRow, seen: number): void {
  if (seen === row.revision) return;
  const detail = `The call has been edited, and is at revision ${row.revision}. Read it again, and name that revision in your vote.`;
  throw new RequestError('revision_conflict', detail, { call: envelopeOf(row) });
}

/** Works out what an approval would do to the call as it stands, and how the row would then read. */
export async function prepareAssent(
  replica: Replica,
  runtime: Runtime,
  row: PendingRow,
  vote: Vote,
  voter: Voter,
  ballot: Ballot,
): Promise<{ assent: Assent; after: CallRow } | undefined> {
  const { revision: seen = 1, arguments: given, remember } = ballot;
  requireRevision(row, seen);
  const waiting = (given ?? remember) && (await replica.reads.waiting(row.id));
  const held = waiting?.hold ? waiting : undefined;
  // It has moved on since `row` was read.
  if ((given ?? remember) && held?.revision !== row.revision) return undefined;
  const edit = held && given && (await prepareEdit(replica, runtime, held, row.arguments, given, voter.name));
  if (!edit && row.tally.voters.some(({ name }) => personName(name) === personName(voter.name))) {
    const detail = `"${voter.name}" has already approved this call. It needs someone else too.`;
    throw new RequestError('already_voted', detail, { call: envelopeOf(row) });
  }
  const { requirements, voters, remind } = edit ? { ...edit, voters: [] } : row.tally;
  const isVote = !edit?.isUnseen;
  const tally = { ...row.tally, requirements, remind, voters: isVote ? [...voters, voter] : [] };
  const isFinal = isVote && unmetOf(tally).length === 0;
  if (remember && !takesAnyOne([...requirements, ...row.tally.requirements])) {
    throw new RequestError(
      'invalid_request',
      'A call that needs a quorum, a group or an owner cannot be remembered. Nothing was decided.',
    );
  }
  if (remember && held?.hold.preview?.draft) {
    throw new RequestError(
      'invalid_request',
      'What this call does depends on the draft, so it cannot be remembered. Nothing was decided.',
    );
  }
  const hasSecrets = edit ? edit.stored.new_exact !== undefined : !isDeepStrictEqual(held?.args, row.arguments);
  if (remember?.scope === 'arguments' && hasSecrets) {
    throw new RequestError(
      'invalid_request',
      'These arguments hold a secret, which could be guessed from a record of them. Nothing was decided. Remember the tool instead, with a `when` for the other arguments.',
    );
  }
  const rule = [...requirements, ...row.tally.requirements].find((each) => counts(voter, each))?.rule ?? null;
  const assent: Assent = {
    ...vote,
    ...edit?.stored,
    seen: row.votes_cast,
    new_tally: JSON.stringify(tally),
    is_vote: isVote,
    is_final: isFinal,
    orphan_seconds: orphanSeconds(replica),
    decision: runtime.redactor.decision({ outcome: 'allow', via: 'vote', rule, reason: vote.reason }),
  };
  if (held && remember && isVote && (edit || !(await isVoid(replica, runtime, held))))
    Object.assign(assent, await prepareGrant(runtime, replica.newId(), held, edit?.args ?? held.args, remember));
  return {
    assent,
    after: { ...row, tally, status: isFinal ? 'queued' : 'pending', revision: row.revision + (edit ? 1 : 0) },
  };
}

/**
 * Whether the call is already bound to be refused, so that its approval must not be remembered for even a moment. If that shows
 * only later, or on another replica, the statement that ends the call revokes the grant.
 */
async function isVoid(replica: Replica, runtime: Runtime, held: HeldRow): Promise<boolean> {
  const call = resumed(replica, runtime, held);
  return call !== undefined && (await admit(call, { kind: 'vote', held })).stop === 'refused';
}

async function prepareGrant(
  { catalog, redactor }: Runtime,
  id: string,
  row: HeldRow,
  args: JsonObject,
  remember: Remember,
): Promise<StoredGrant> {
  const tool = catalog.all.find(row.tool_name);
  if (remember.when !== undefined) {
    await compileCondition(remember.when, tool && [tool]).catch((error: unknown) => {
      throw new RequestError('invalid_request', `Nothing was decided. remember.when: ${messageOf(error)}`);
    });
  }
  return {
    grant_id: id,
    grant_seconds: remember.expires_seconds,
    grant_digest: remember.scope === 'arguments' ? argumentsDigest(id, args) : undefined,
    grant_condition: remember.when,
    grant_metadata: redactor.fields({ grant_id: id, ...remember }),
  };
}
