import { memo, type ReactNode, useEffect, useRef } from 'react';
import type { Approval } from '../../contract/approval.ts';
import { visible } from '../../contract/visible.ts';
import { useSession } from '../session/session.ts';
import { Mark } from '../ui/badge.tsx';
import { Icon } from '../ui/icon.tsx';
import { Text } from '../ui/text.tsx';
import { fateOf, gistOfRequest, isPending, nameOf, presentVotes } from './standing.ts';

interface Props {
  approval: Approval;
  timeLeft: string;
  isSelected: boolean;
  isTicked: boolean;
  onOpen: (id: string) => void;
  onTick: (id: string) => void;
}

/** Its height is fixed, so that no change to one row moves another. */
export const RequestRow = memo(function RequestRow(props: Props): ReactNode {
  const { approval, timeLeft, isSelected, isTicked, onOpen, onTick } = props;
  const { id, tool_name: tool, principal, quorum } = approval;
  const { me } = useSession();
  const [ref, wasSelected] = [useRef<HTMLLIElement>(null), useRef(isSelected)];
  useEffect(() => {
    // A list that has just come back stays where it was left.
    if (isSelected && !wasSelected.current) ref.current?.scrollIntoView({ block: 'nearest' });
    wasSelected.current = isSelected;
  }, [isSelected]);
  const isOpen = isPending(approval);
  const votes = presentVotes(approval);
  const hasVoted = votes.some((vote) => vote.principal === me.name);
  const fate = isOpen && !hasVoted ? undefined : fateOf(approval, me);
  return (
    <li ref={ref} className={isOpen ? undefined : 'decided'} aria-current={isSelected}>
      <label>
        <input
          type="checkbox"
          aria-label={visible(`Tick ${nameOf(approval)}`)}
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
        <code>{visible(gistOfRequest(approval))}</code>
        {fate ? (
          <small className={`ending ${fate.tone}`} title={fate.text}>
            <Icon name={fate.icon} /> <Text>{fate.text}</Text>
          </small>
        ) : (
          <small>
            <Text>{`${principal}${quorum > 1 ? ` · ${votes.length} of ${quorum} votes` : ''}`}</Text>
            <span>{timeLeft}</span>
          </small>
        )}
      </button>
    </li>
  );
});
