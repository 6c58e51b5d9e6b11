import { memo, type ReactNode, useEffect, useRef } from 'react';
import type { Approval } from '../../contract/approval.ts';
import { visible } from '../../contract/visible.ts';
import { useSession } from '../session/session.ts';
import { LOOKS, Mark } from '../ui/badge.tsx';
import { Icon } from '../ui/icon.tsx';
import { Text } from '../ui/text.tsx';
import { endingOf, isPending, presentVotes } from './standing.ts';

interface Props {
  approval: Approval;
  timeLeft: string;
  isSelected: boolean;
  isTicked: boolean;
  onOpen: (id: string) => void;
  onTick: (id: string) => void;
}

const TELLING = ['command', 'path', 'sql', 'url', 'subject', 'code'];

/** Only to tell rows apart. Nothing is decided from it. */
function gistOf({ arguments: given, preview }: Approval): string {
  const telling = TELLING.map((name) => given[name]).find((value) => typeof value === 'string');
  return (telling ?? preview?.draft?.message ?? preview?.text ?? JSON.stringify(given)).slice(0, 200);
}

/** Its height is fixed, so that no change to one row moves another. */
export const RequestRow = memo(function RequestRow(props: Props): ReactNode {
  const { approval, timeLeft, isSelected, isTicked, onOpen, onTick } = props;
  const { id, tool_name: tool, principal, quorum } = approval;
  const { me } = useSession();
  const ref = useRef<HTMLLIElement>(null);
  useEffect(() => {
    if (isSelected) ref.current?.scrollIntoView({ block: 'nearest' });
  }, [isSelected]);
  const isOpen = isPending(approval);
  const [tone, icon] = LOOKS[approval.status];
  return (
    <li ref={ref} className={isOpen ? undefined : 'decided'} aria-current={isSelected}>
      <label>
        <input
          type="checkbox"
          aria-label={visible(`Tick ${tool} from ${principal}`)}
          checked={isTicked}
          disabled={!isOpen && !isTicked}
          onChange={() => onTick(id)}
        />
      </label>
      <button onClick={() => onOpen(id)}>
        <span>
          <b>
            <Text>{tool}</Text>
          </b>
          {isOpen && <Mark word={approval.risk} />}
        </span>
        <code>{visible(gistOf(approval))}</code>
        {isOpen ? (
          <small>
            <Text>{`${principal}${quorum > 1 ? ` · ${presentVotes(approval).length} of ${quorum} votes` : ''}`}</Text>
            <span>{timeLeft}</span>
          </small>
        ) : (
          <small className={`ending ${tone}`}>
            <Icon name={icon} /> <Text>{endingOf(approval, me)}</Text>
          </small>
        )}
      </button>
    </li>
  );
});
