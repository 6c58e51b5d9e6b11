import { randomUUID } from 'node:crypto';
import type { CatalogTool } from '../../catalog/entry.ts';
import { RequestError } from '../../contract/errors.ts';
import { isInDoubt } from '../../db/database.ts';
import { GroupCommit } from '../../db/group-commit.ts';
import { persist } from '../../db/persistence.ts';
import { Loop } from '../../base/timing/loop.ts';
import { admit, barrierTo } from '../admit/admission.ts';
import { storeEnding } from '../ending.ts';
import { resumed } from '../invocation.ts';
import { findCall } from '../store/read.ts';
import type { CallRow, QueuedCall } from '../store/row.ts';
import type { Job, Runner } from './runner.ts';
import type { Services } from '../services.ts';
import type { Slots } from '../slots.ts';
import { flowOf } from '../admit/new-call.ts';
import {
  type Claim,
  claimCallsIfQueued,
  refuseCallIfOrphaned,
  refuseCallIfQueued,
  vouchForQueuedCalls,
} from '../store/claim.ts';
import { startWorkflowIfQueued } from '../store/workflow.ts';
import { Contact } from './contact.ts';

export interface ClaimerParts {
  slots: Slots;
  runner: Runner;
  closed: AbortSignal;
  onEnded: () => void;
}

/** Finds approved calls that this replica can run, checks each once more, and claims it when it has a slot. */
export class Claimer {
  readonly loop: Loop;
  readonly #services: Services;
  readonly #parts: ClaimerParts;
  readonly #contact: Contact;
  readonly #claims: GroupCommit<Claim, CallRow | undefined>;
  readonly #inHand = new Set<string>();
  /** Principals with an approved call in the queue for slots. One each keeps its turn, and leaves room for new calls. */
  readonly #awaitingSlot = new Set<string>();

  constructor(services: Services, parts: ClaimerParts) {
    const { settings, log } = services;
    this.#services = services;
    this.#parts = parts;
    this.#claims = new GroupCommit((claims) => claimCallsIfQueued(services.db.batches, claims));
    this.#contact = new Contact(settings.poll_seconds);
    this.loop = new Loop('Looking for approved calls', settings.poll_seconds, log, () => this.#look());
    this.loop.wake();
  }

  async #look(): Promise<void> {
    const { db, access, catalog, settings } = this.#services;
    const grace = orphanSeconds(this.#services);
    const queued = await this.#contact.through(
      db.batches.query<QueuedCall & { seconds_left: number }>(`
        SELECT id, principal, tool_name, tool_fingerprint, credential,
          extract(epoch FROM orphaned_at - now())::float8 AS seconds_left
        FROM calls WHERE status = 'queued' ORDER BY id`),
    );
    if (queued.length > 0 && access.isStale) await access.refresh();
    const vouched: string[] = [];
    for (const call of queued) {
      // The caller's rights are stored with the rest of the call, so they are left to the claim.
      const caller = { credential: call.credential, principal: { name: call.principal, roles: [], groups: [] } };
      const barrier = barrierTo(this.#services, caller, { name: call.tool_name, fingerprint: call.tool_fingerprint });
      const tool = catalog.all.find(call.tool_name);
      if (barrier?.stop !== 'absent') {
        if (call.seconds_left < grace / 2 + settings.poll_seconds && db.shared) vouched.push(call.id);
        if (tool !== undefined && barrier?.stop !== 'paused') this.#begin(call, tool);
      } else if (call.seconds_left <= 0 && this.#contact.hasLasted(grace)) {
        await refuseCallIfOrphaned(db, call.id, storeEnding(barrier.ending, this.#services.redactor));
        this.#parts.onEnded();
      }
    }
    if (vouched.length > 0) await vouchForQueuedCalls(db, vouched, grace + settings.poll_seconds);
  }

  #begin(call: QueuedCall, tool: CatalogTool): void {
    if (this.#inHand.has(call.id)) return;
    const mustWait = !tool.workflow && !this.#parts.slots.hasRoom(call.principal);
    if (mustWait && this.#awaitingSlot.has(call.principal)) return;
    this.#inHand.add(call.id);
    this.#see(call, tool, mustWait)
      .catch((error: unknown) => {
        // A full queue, a shutdown or an outage leaves the call queued for the next look.
        if (!(error instanceof RequestError))
          this.#services.log.error({ err: error, call_id: call.id }, 'A claim failed');
      })
      .finally(() => this.#inHand.delete(call.id));
  }

  async #see(call: QueuedCall, tool: CatalogTool, mustWait: boolean): Promise<void> {
    if (tool.workflow) return this.#claim(call.id).then(this.#parts.onEnded);
    if (mustWait) this.#awaitingSlot.add(call.principal);
    const release = await this.#parts.slots
      .take(call.principal, () => 0)
      .finally(() => mustWait && this.#awaitingSlot.delete(call.principal));
    if (mustWait) this.loop.wake();
    const claimed = await this.#claim(call.id).catch((error: unknown) => {
      release();
      throw error;
    });
    if (claimed === undefined) return release();
    await this.#parts.runner.run({ ...claimed, release });
    this.#parts.onEnded();
  }

  async #claim(id: string): Promise<Omit<Job, 'release'> | undefined> {
    const { db, settings, readHeld } = this.#services;
    const held = await readHeld(id);
    const call = held && resumed(this.#services, held);
    if (held === undefined || call === undefined) return undefined;
    const admission = await admit(this.#services, call, { kind: 'start', held });
    if (admission.stop === 'refused') {
      await refuseCallIfQueued(db, id, storeEnding(admission.ending, call.redactor));
      this.#parts.onEnded();
    }
    if (admission.stop !== undefined) return undefined;
    if (call.tool.workflow) return startWorkflowIfQueued(db, id, flowOf(call)).then(() => undefined);
    const token = randomUUID();
    const row = await this.#claims
      .write({ id, token, leaseSeconds: settings.lease_seconds }, 0)
      .catch((error: unknown) => {
        if (!isInDoubt(error)) throw error;
        // Only the token can tell whether the claim committed.
        return persist(() => findCall(db, 'id', id), this.#parts.closed);
      });
    const isHeld = row?.status === 'running' && row.token === token;
    const { preview } = admission;
    return isHeld ? { call, row, token, approvedFingerprint: preview?.fingerprint ?? preview?.text } : undefined;
  }
}

/** With the embedded database there is no other replica to wait for. */
export function orphanSeconds({ db, settings }: Services): number {
  return db.shared ? settings.orphan_seconds : 0;
}
