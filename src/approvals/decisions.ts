import { randomUUID } from 'node:crypto';
import { recordCallEvent } from '../audit/events.ts';
import { type Caller, identityOf, isAnonymous, requireRole } from '../access/caller.ts';
import { inPersonsWords, storeEnding } from '../calls/ending.ts';
import type { Pipeline } from '../calls/pipeline.ts';
import { notFound } from '../calls/store/read.ts';
import { maySee, toolsInSight } from '../calls/store/sight.ts';
import { type CallRow, envelopeOf } from '../calls/store/row.ts';
import type { Replica } from '../calls/replica.ts';
import { expireOverdueCalls } from '../calls/store/end.ts';
import {
  type Assent,
  approveCallsIfUnchanged,
  denyCallIfPending,
  type Vote,
  wasVoteCounted,
} from '../calls/store/vote.ts';
import type { Wait } from '../calls/waiters.ts';
import type { Ballot } from '../contract/approval.ts';
import type { Envelope } from '../contract/call.ts';
import { RequestError } from '../contract/errors.ts';
import { hasRole } from '../contract/principal.ts';
import { type Asker, barTo, counts, type Voter, voterOf } from '../contract/voters.ts';
import { isInDoubt } from '../db/database.ts';
import { GroupCommit } from '../db/group-commit.ts';
import { describeRequirement } from '../policy/tally.ts';
import { storable } from '../contract/visible.ts';
import { type PendingRow, prepareAssent, requireRevision } from './assent.ts';
import { UNSEEN } from './edit.ts';

type Choice = 'approve' | 'deny';
/** Gives the row as the vote left it, or undefined if the call had changed first. */
type Cast = (row: PendingRow, vote: Vote) => Promise<CallRow | undefined>;

const isHeld = (row: CallRow | undefined): row is PendingRow => row?.tally != null;

const askerOf = ({ principal, tally }: PendingRow): Asker => ({ principal, owner: tally.owner ?? null });

/** Who may decide a held call, and what their vote does. */
export class Decisions {
  readonly #replica: Replica;
  readonly #pipeline: Pipeline;
  readonly #assents: GroupCommit<Assent, boolean>;

  constructor(replica: Replica, pipeline: Pipeline) {
    this.#replica = replica;
    this.#pipeline = pipeline;
    this.#assents = new GroupCommit((votes) => approveCallsIfUnchanged(replica.db.batches, votes));
  }

  async approve(caller: Caller, id: string, ballot: Ballot, wait?: Wait): Promise<Envelope> {
    let isVote = true;
    const row = await this.#vote(caller, id, 'approve', ballot, async (pending, vote) => {
      const prepared = await this.#replica.runtimes.using((runtime) =>
        prepareAssent(this.#replica, runtime, pending, vote, this.#voterOf(caller, pending), ballot),
      );
      isVote = prepared?.assent.is_vote ?? true;
      const size = (prepared?.assent.new_hold?.length ?? 0) + 3 * (prepared?.assent.new_arguments?.length ?? 0);
      return prepared && (await this.#assents.write(prepared.assent, size)) ? prepared.after : undefined;
    });
    if (!isVote) {
      const output = `The call is edited, and has not run. ${UNSEEN} Someone who may decide it must read revision ${row.revision}, and approve that.`;
      return { ...envelopeOf(row), output, error: output, metadata: { needs_review: true } };
    }
    if (ballot.remember) await this.#replica.access.changed();
    if (row.status === 'queued') this.#replica.wakeups.everywhere('queued');
    return this.#pipeline.settled(row, wait);
  }

  async deny(caller: Caller, id: string, ballot: Ballot): Promise<Envelope> {
    const [{ db }, { redactor, catalog }] = [this.#replica, this.#replica.runtimes.current];
    const row = await this.#vote(caller, id, 'deny', ballot, (pending, vote) => {
      const { tally, revision } = pending;
      requireRevision(pending, ballot.revision ?? revision);
      const { voter: actor, reason } = vote;
      const voter = this.#voterOf(caller, pending);
      const rule = (tally.requirements.find((each) => counts(voter, each)) ?? tally.requirements[0])?.rule ?? null;
      const words = `${actor} denied this call${reason ? `: ${reason}` : '.'}`;
      const ending = inPersonsWords('approval_denied', words, catalog.all.find(pending.tool_name)?.mask);
      return denyCallIfPending(
        db,
        vote,
        revision,
        storeEnding({ ...ending, actor, decision: { outcome: 'deny', via: 'vote', rule, reason } }, redactor),
      );
    });
    this.#replica.wakeups.everywhere('ended');
    return envelopeOf(row);
  }

  /** Each round reads the call and votes on just that. One that loses to another vote is tried again on the new tally. */
  async #vote(caller: Caller, id: string, choice: Choice, ballot: Ballot, cast: Cast): Promise<CallRow> {
    const { db, reads, runtimes } = this.#replica;
    let row = await this.#requireStanding(caller, isAnonymous(caller) ? undefined : await reads.byId(id), id, choice);
    const reason = ballot.reason ? storable(runtimes.current.scrubber.text(ballot.reason)) : null;
    const vote: Vote = { vote_id: randomUUID(), call_id: row.id, voter: caller.principal.name, reason };
    let mayHaveCounted = false;
    for (;;) {
      try {
        if (row.approval_status !== 'pending') throw this.#alreadyDecided(row);
        const after = await cast(row, vote);
        if (after !== undefined) return after;
        if (mayHaveCounted && (await wasVoteCounted(db, vote))) return (await reads.byId(id)) ?? row;
        const before = row;
        row = await this.#requireStanding(caller, await reads.byId(id), id, choice);
        if (row.approval_status === 'pending' && row.votes_cast === before.votes_cast) throw await this.#expired(row);
      } catch (error) {
        // An approval that may have counted may run, and a 503 would say that nothing did. So it gets the open call.
        if (mayHaveCounted && choice === 'approve' && error instanceof RequestError && error.status === 503) return row;
        if (mayHaveCounted || !isInDoubt(error)) throw error;
        mayHaveCounted = true;
      }
    }
  }

  /** Gives the held call if the caller may decide it. A known caller that may not leaves an event on it. */
  async #requireStanding(caller: Caller, row: CallRow | undefined, id: string, choice: Choice): Promise<PendingRow> {
    const [{ principal }, { db, runtimes }] = [caller, this.#replica];
    const why = isHeld(row) ? this.#whyBarred(caller, row, choice) : undefined;
    if (why !== undefined) await recordCallEvent(db, id, 'decision_refused', principal.name, { choice, why });
    if (why === 'role' || !isHeld(row)) requireRole(caller, 'approver');
    // The refusal of a call that is already decided carries its result.
    const isHidden =
      isHeld(row) && row.approval_status !== 'pending' && !(await maySee(db, runtimes.current.catalog, caller, row));
    if (!isHeld(row) || isHidden || why === 'tool') throw notFound('approval', id);
    if (why === undefined) return row;
    if (why === 'self') {
      const detail =
        row.tally.owner === principal.name
          ? `An agent may hold this credential, so "${principal.name}" must sign in to decide this call.`
          : `"${principal.name}" made this call, so someone else must decide it. Make calls with an agent's key, and decide with another.`;
      throw new RequestError('self_approval', detail);
    }
    const needs = row.tally.requirements.map(describeRequirement).join(', and ');
    throw new RequestError('forbidden', `This call needs ${needs}. "${principal.name}" is in no such group.`);
  }

  #whyBarred(caller: Caller, row: PendingRow, choice: Choice): 'role' | 'tool' | 'self' | 'group' | undefined {
    const { catalog, config } = this.#replica.runtimes.current;
    const bar = barTo(identityOf(caller, config.approvals), { ...askerOf(row), requirements: row.tally.requirements });
    if (bar !== 'role' && toolsInSight(catalog, caller.principal)?.includes(row.tool_name) === false) return 'tool';
    // An admin is in no group, but could cancel the call anyway.
    const isExempt = row.approval_status !== 'pending' || (choice === 'deny' && hasRole(caller.principal, 'admin'));
    return bar === 'group' && isExempt ? undefined : bar;
  }

  #voterOf(caller: Caller, row: PendingRow): Voter {
    return voterOf(identityOf(caller, this.#replica.runtimes.current.config.approvals), askerOf(row));
  }

  /** If a vote on a call that has not changed did not count, the call must have expired. */
  async #expired(row: CallRow): Promise<RequestError> {
    const { db, reads, runtimes } = this.#replica;
    if (await expireOverdueCalls(db, runtimes.current.redactor)) this.#replica.wakeups.everywhere('ended');
    return this.#alreadyDecided((await reads.byId(row.id)) ?? row);
  }

  #alreadyDecided(row: CallRow): RequestError {
    // If it is still pending, another replica is expiring it at this moment.
    const state = row.approval_status === 'pending' ? 'expired' : row.approval_status;
    return new RequestError('already_decided', `This call is already ${state}. Its status is ${row.status}.`, {
      call: envelopeOf(row),
    });
  }
}
