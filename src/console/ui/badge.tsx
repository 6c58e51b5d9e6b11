import type { ReactNode } from 'react';
import type { ApprovalStatus } from '../../contract/approval.ts';
import type { CallStatus, Envelope, PolicyCheck } from '../../contract/call.ts';
import type { Risk } from '../../contract/risk.ts';
import { capital } from './format.ts';
import { Icon, type IconName } from './icon.tsx';

export type Tone = 'good' | 'warn' | 'bad' | 'info' | 'plain';
export type BadgeWord = CallStatus | ApprovalStatus | Risk | PolicyCheck['decision'];

export const LOOKS: Readonly<Record<BadgeWord, readonly [Tone, IconName]>> = {
  pending: ['warn', 'clock'],
  queued: ['info', 'clock'],
  running: ['info', 'play'],
  succeeded: ['good', 'check'],
  approved: ['good', 'check'],
  failed: ['bad', 'cross'],
  denied: ['bad', 'ban'],
  expired: ['plain', 'clock'],
  cancelled: ['plain', 'cross'],
  unknown: ['warn', 'question'],
  safe: ['good', 'check'],
  caution: ['warn', 'info'],
  dangerous: ['bad', 'warning'],
  blocked: ['bad', 'ban'],
  allow: ['good', 'check'],
  ask: ['warn', 'clock'],
  deny: ['bad', 'ban'],
};

export function Badge({ tone, icon, children }: { tone: Tone; icon?: IconName; children: ReactNode }): ReactNode {
  return (
    <span className={`badge ${tone}`}>
      {icon && <Icon name={icon} />}
      {children}
    </span>
  );
}

/** A call's status. One that is queued under a pause is not about to run. */
export function StatusMark({ status, paused }: { status: CallStatus; paused: boolean }): ReactNode {
  return paused ? (
    <Badge tone="warn" icon="pause">
      Paused
    </Badge>
  ) : (
    <Mark word={status} />
  );
}

export function CallMark({ call }: { call: Envelope }): ReactNode {
  return <StatusMark status={call.status} paused={!call.done && call.metadata.paused === true} />;
}

/** A status, a risk or a decision. */
export function Mark({ word }: { word: BadgeWord }): ReactNode {
  const [tone, icon] = LOOKS[word];
  return (
    <Badge tone={tone} icon={icon}>
      {capital(word)}
    </Badge>
  );
}
