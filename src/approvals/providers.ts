import type { Notifier } from '../delivery/notifier.ts';
import type { Replica } from '../calls/replica.ts';
import type { Approval } from '../contract/approval.ts';
import { RequestError } from '../contract/errors.ts';
import { postJson } from '../delivery/post.ts';
import { counts } from '../contract/voters.ts';
import { child } from '../base/values.ts';
import { head } from '../base/text/cut.ts';
import type { Decisions } from './decisions.ts';
import { ASKED, calledOn, linkTo } from './notices/summary.ts';
import { findAsked } from './read.ts';
import type { ProviderSettings } from './settings.ts';

type Ruling = { approved: boolean; reason?: string | null } | null | undefined | void;

/** A named approver that is asked about each held call, and again after each edit. */
export interface ApprovalProvider {
  name: string;
  groups?: readonly string[];
  /** 30 if absent. */
  timeoutSeconds?: number;
  /** Gives nothing to leave the call to others. If it throws, it is asked again later. */
  decide: (approval: Approval, options: { signal: AbortSignal }) => Ruling | Promise<Ruling>;
}

export function httpProvider(
  { name, groups, url, token, timeout_seconds: timeoutSeconds }: ProviderSettings,
  publicUrl: string,
): ApprovalProvider {
  return {
    name,
    groups,
    timeoutSeconds,
    async decide(approval, { signal }): Promise<Ruling> {
      const headers = {
        'idempotency-key': `${approval.id}.${approval.revision}`,
        ...(token && { authorization: `Bearer ${token}` }),
      };
      const { status, text } = await postJson(
        url,
        JSON.stringify({ ...approval, risk_level: approval.risk, url: linkTo(publicUrl, approval) }),
        headers,
        signal,
      );
      return status === 202 ? undefined : (JSON.parse(text) ?? {});
    },
  };
}

export function providerNotifier(
  { db, runtimes, access }: Pick<Replica, 'db' | 'runtimes' | 'access'>,
  decisions: Decisions,
  provider: ApprovalProvider,
): Notifier {
  const caller = runtimes.current.keyring.vouchedFor({
    name: provider.name,
    roles: ['approver'],
    groups: provider.groups,
  });
  const { principal } = caller;
  return {
    name: `provider:${principal.name}`,
    where: ASKED,
    concurrency: 16,
    timeoutSeconds: provider.timeoutSeconds ?? 30,
    async notify(event, signal): Promise<void> {
      const approval = await findAsked({ db, runtimes, access }, event);
      if (!approval?.requirements.some((each) => counts(principal, each))) return;
      if (
        event.event_type === 'escalated' &&
        !calledOn(event, approval).groups.some((group) => principal.groups.includes(group))
      )
        return;
      const { id, revision, votes } = approval;
      if (votes.some((vote) => vote.principal === principal.name && vote.revision === revision)) return;
      const ruling: unknown = await provider.decide(approval, { signal });
      if (ruling == null) return;
      signal.throwIfAborted();
      const [approved, said] = [child(ruling, 'approved'), child(ruling, 'reason')];
      if (typeof approved !== 'boolean') throw new TypeError('its answer has no "approved" that is true or false');
      const reason = typeof said === 'string' ? head(said, 4000) : null;
      await (approved
        ? decisions.approve(caller, id, { reason, revision })
        : decisions.deny(caller, id, { reason, revision })
      ).catch((error: unknown) => {
        // Someone decided or edited first.
        if (!(error instanceof RequestError) || error.status >= 500) throw error;
      });
    },
  };
}
