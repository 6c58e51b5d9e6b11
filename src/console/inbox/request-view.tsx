import { type ReactNode, useEffect, useRef, useState } from 'react';
import type { Approval } from '../../contract/approval.ts';
import { useAction } from '../data/use-action.ts';
import { useSession } from '../session/session.ts';
import { count, plural } from '../ui/format.ts';
import { CallLink } from '../ui/links.tsx';
import { Notice } from '../ui/states.tsx';
import { Text } from '../ui/text.tsx';
import { reportFailure } from './aftermath.tsx';
import { DenyDialog, EditDialog, RememberDialog } from './ballots.tsx';
import { RequestBody } from './request-body.tsx';
import { editFor, type LeftOut, pathsLeftOut } from './review/use-left-out.ts';
import { useShortcuts } from './shortcuts.tsx';
import { type Bars, barsOf, fateOf, isPending, presentVotes } from './standing.ts';
import type { CastVote } from './use-vote.ts';
import { useWhole, type Whole } from './use-whole.ts';

type Deed = keyof Bars;

const DIALOGS = { deny: DenyDialog, edit: EditDialog, remember: RememberDialog };
const BUTTONS = [
  { deed: 'approve', title: 'Approve', key: 'a' },
  { deed: 'deny', title: 'Deny', key: 'd' },
  { deed: 'edit', title: 'Edit', key: 'e' },
  { deed: 'remember', title: 'Remember', key: 'r' },
] as const;

interface Props {
  approval: Approval;
  leftOut: LeftOut;
  vote: CastVote;
}

/**
 * Shows one approval request. Pass the request's id as the React `key`, so that no state carries over to the next
 * request.
 */
export function RequestView({ approval, leftOut, vote }: Props): ReactNode {
  const { me } = useSession();
  const [read, setRead] = useState(approval.revision);
  const [asking, setAsking] = useState<{ deed: keyof typeof DIALOGS; seen: Approval }>();
  const [tried, setTried] = useState<Deed>('approve');
  const whole = useWhole(approval);
  const unticked = leftOut.of(approval.id);
  const edit = editFor(approval, unticked);
  const approving = useAction(
    () => vote(approval, 'approve', { arguments: edit }).catch((error: unknown) => reportFailure(approval, error)),
    `approve ${approval.id}`,
  );
  const scroller = useRef<HTMLDivElement>(null);
  useEffect(() => {
    // The arrow keys and the space bar then scroll the request.
    if (!document.activeElement?.closest('[role=search], dialog')) scroller.current?.focus({ preventScroll: true });
  }, []);
  const { isArmed, delay } = useArmed(`${approval.revision} ${read}`);
  const bars = barsOf(approval, me, unticked);
  const editor = presentVotes(approval)[0]?.principal;
  const isUnread = isPending(approval) && approval.revision !== read && editor !== me.name;
  const isReady = isArmed && !isUnread && !approving.isBusy;

  function act(deed: Deed, isRepeat: boolean): void {
    setTried(deed);
    if (isRepeat || !isArmed) delay();
    if (isRepeat || !isReady || bars[deed] !== undefined) return;
    if (deed === 'approve') approving.run();
    // The editor starts from the files that are ticked, so that an edit does not bring the others back.
    else setAsking({ deed, seen: { ...approval, arguments: edit ?? approval.arguments } });
  }
  const acknowledge = (): void => setRead(approval.revision);
  useShortcuts({
    ...Object.fromEntries(BUTTONS.map(({ deed, key }) => [key, (event: KeyboardEvent) => act(deed, event.repeat)])),
    v: (event) => event.repeat || acknowledge(),
    w: whole.load,
  });

  const bar = bars[tried] ?? bars.approve;
  const files = approval.preview?.draft?.files.length;
  const buttons = BUTTONS.filter(({ deed }) => deed !== 'remember' || files === undefined);
  const omitted = isPending(approval) ? pathsLeftOut(approval, unticked).length : 0;
  const share = files !== undefined && omitted > 0 ? ` ${count(files - omitted)} of ${plural(files, 'file')}` : '';
  const Asking = asking && DIALOGS[asking.deed];
  const { tone, icon } = isPending(approval) ? ({ tone: 'info', icon: 'info' } as const) : fateOf(approval, me);
  return (
    <article className="request" aria-label="Request">
      <div ref={scroller} className="scroller stack" tabIndex={0}>
        <RequestBody approval={approval} leftOut={leftOut} whole={whole} />
      </div>
      <footer>
        {isUnread && (
          <Notice
            tone="warn"
            icon="warning"
            action={
              <button onClick={acknowledge}>
                I have read it <kbd aria-hidden>V</kbd>
              </button>
            }
          >
            <Text>
              {editor === undefined
                ? 'An edit changed what this request would do.'
                : `${editor} edited this request while you had it open.`}
            </Text>{' '}
            Read it again before you decide.
          </Notice>
        )}
        <CutNotice whole={whole} />
        {approval.paused && isPending(approval) && (
          <Notice tone="warn" icon="pause">
            This call is paused. If you approve it, it will run only once the pause is lifted.
          </Notice>
        )}
        {bar !== undefined && (
          <Notice tone={tone} icon={icon}>
            <Text>{bar}</Text> {approval.status === 'approved' && <CallLink id={approval.id}>Open the call</CallLink>}
          </Notice>
        )}
        <div className="decide">
          {buttons.map(({ deed, title, key }) => (
            <button
              key={deed}
              className={deed === 'approve' ? 'primary' : undefined}
              aria-disabled={!isReady || bars[deed] !== undefined}
              aria-keyshortcuts={key}
              title={bars[deed]}
              onClick={(event) => act(deed, event.detail > 1)}
              onKeyDown={(event) => event.repeat && event.key === 'Enter' && event.preventDefault()}
            >
              {deed === 'approve' ? title + share : title} <kbd aria-hidden>{key.toUpperCase()}</kbd>
            </button>
          ))}
        </div>
      </footer>
      {Asking && <Asking seen={asking.seen} now={approval} vote={vote} onClose={() => setAsking(undefined)} />}
    </article>
  );
}

/** This stands beside the buttons, since the place where the preview was cut may be far out of sight. */
function CutNotice({ whole: { load, isBusy, problem } }: { whole: Whole }): ReactNode {
  if (load === undefined) return null;
  return (
    <Notice
      tone={problem === undefined ? 'warn' : 'bad'}
      icon="warning"
      action={
        <button onClick={load} aria-disabled={isBusy} aria-keyshortcuts="w">
          {isBusy ? 'Loading…' : 'Read it whole'} <kbd aria-hidden>W</kbd>
        </button>
      }
    >
      <Text>{problem ?? 'Part of this preview is not shown.'}</Text>
    </Notice>
  );
}

/** This delay is longer than the usual double-click time, and shorter than anyone takes to read a request. */
const QUIET_MS = 600;

/**
 * Guards against accidental votes. `isArmed` becomes true once `subject` has been on the screen for `QUIET_MS` with no
 * attempt to act on it. Each call of `delay` restarts the timer, so repeated presses never get through.
 */
function useArmed(subject: string): { isArmed: boolean; delay: () => void } {
  const [armed, setArmed] = useState<string>();
  const [tries, setTries] = useState(0);
  const present = `${subject} ${tries}`;
  useEffect(() => {
    const timer = setTimeout(() => setArmed(present), QUIET_MS);
    return () => clearTimeout(timer);
  }, [present]);
  return { isArmed: armed === present, delay: () => setTries((last) => last + 1) };
}
