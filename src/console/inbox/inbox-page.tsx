import { type ReactNode, useMemo, useState } from 'react';
import type { Approval } from '../../contract/approval.ts';
import { useSession } from '../session/session.ts';
import { useFilters } from '../ui/filters.tsx';
import { explain } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import { Empty, Loaded, Problem } from '../ui/states.tsx';
import { Text } from '../ui/text.tsx';
import { useNarrow } from '../ui/use-narrow.ts';
import { follow } from './aftermath.tsx';
import { InboxHeading } from './heading.tsx';
import { NotificationSwitch } from './notifications.tsx';
import { FILTERS, QueuePane } from './queue-pane.tsx';
import { RequestView } from './request-view.tsx';
import { useLeftOut } from './review/use-left-out.ts';
import { SeveralDialog } from './several-dialog.tsx';
import { ShortcutsDialog, useShortcuts } from './shortcuts.tsx';
import { fateOf, nameOf } from './standing.ts';
import { useApproval, useQueue } from './use-queue.ts';
import { tick, useSelection, useTicks } from './use-selection.ts';
import { type CastVote, useVote } from './use-vote.ts';

/** What has come of the last vote. It follows the request for as long as that can change. */
function LastVote({ id, listed }: { id: string; listed: Approval | undefined }): ReactNode {
  const { me } = useSession();
  const { data: alone } = useApproval(listed ? undefined : id);
  const approval = listed ?? alone;
  if (approval === undefined) return null;
  const { tone, text } = fateOf(approval, me);
  return (
    <span className={tone === 'bad' || tone === 'warn' ? tone : undefined}>
      <Text>{`${text} ${nameOf(approval)}`}</Text>
    </span>
  );
}

export function InboxPage(): ReactNode {
  const [isNarrow, leftOut, vote, search] = [useNarrow(), useLeftOut(), useVote(), useFilters(FILTERS)];
  const [queue, ticked] = [useQueue(search), useTicks(search)];
  const { data: rows } = queue.query;
  const items = useMemo(() => rows && [...rows.mine, ...rows.others], [rows?.mine, rows?.others]);
  const find = (id: string | undefined): Approval | undefined => items?.find((each) => each.id === id);
  const selection = useSelection(items);
  const { openId } = selection;
  const linked = useApproval(find(openId) ? undefined : openId);
  // A dialog must stay open, and a request in its place, while the list is loaded for another filter.
  const [lastShown, setLastShown] = useState<Approval>();
  const shown = find(openId) ?? linked.data ?? (lastShown?.id === openId && !linked.isError ? lastShown : undefined);
  if (shown !== lastShown) setLastShown(shown);
  const [several, setSeveral] = useState<Approval[]>();
  const [isHelping, setHelping] = useState(false);
  const [lastVoted, setLastVoted] = useState<string>();

  const voteAndGoOn: CastVote = async (seen, choice, ballot) => {
    setLastVoted(undefined);
    await vote(seen, choice, ballot);
    setLastVoted(seen.id);
    if (choice === 'approve') follow(seen);
    selection.leave(seen.id);
  };

  const chosen = items?.filter(({ id }) => ticked.has(id)) ?? [];
  const decideSeveral = (): void => setSeveral(chosen.length > 0 ? chosen : undefined);
  useShortcuts({
    j: () => selection.move(1),
    k: () => selection.move(-1),
    x: (event) => !event.repeat && openId !== undefined && tick(openId),
    b: decideSeveral,
    c: queue.sweep,
    '?': () => setHelping(true),
  });

  const isListShown = !isNarrow || openId === undefined;
  const isFiltered = Object.keys(search).length > 0;
  function pane(): ReactNode {
    if (shown) return <RequestView key={shown.id} approval={shown} leftOut={leftOut} vote={voteAndGoOn} />;
    if (openId !== undefined) {
      return (
        <div className="page">
          {linked.error ? (
            <Problem text={`${explain(linked.error)} It may be one that you cannot decide.`} onRetry={linked.refetch} />
          ) : (
            <Loaded query={linked}>{() => null}</Loaded>
          )}
        </div>
      );
    }
    return (
      items !== undefined &&
      items.length > 0 && (
        <Empty icon="inbox" title="Choose a request">
          Click one in the list, or press <kbd>J</kbd>.
        </Empty>
      )
    );
  }

  return (
    <div className={`inbox ${isListShown ? '' : 'reading'}`}>
      <div className="bar">
        {isListShown ? (
          <InboxHeading current="/inbox" />
        ) : (
          <button className="quiet" onClick={() => selection.open(undefined)}>
            <Icon name="back" /> Inbox
          </button>
        )}
        <p role="status">{lastVoted && <LastVote id={lastVoted} listed={find(lastVoted)} />}</p>
        {isListShown && <NotificationSwitch />}
        <button className="quiet keys" onClick={() => setHelping(true)}>
          Shortcuts <kbd aria-hidden>?</kbd>
        </button>
      </div>
      {items?.length === 0 && !isFiltered && openId === undefined && !queue.query.isError ? (
        <Empty icon="inbox" title="Nothing is waiting">
          When policy holds an agent’s call, it appears here at once. You can leave this page open.
        </Empty>
      ) : (
        <div className="panes">
          <QueuePane
            queue={queue}
            search={search}
            selection={selection}
            ticked={ticked}
            isShown={isListShown}
            onDecide={decideSeveral}
          />
          {pane()}
        </div>
      )}
      {several && (
        <SeveralDialog seen={several} find={find} leftOut={leftOut} vote={vote} onClose={() => setSeveral(undefined)} />
      )}
      {isHelping && <ShortcutsDialog onClose={() => setHelping(false)} />}
    </div>
  );
}
