import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { Approval } from '../../contract/approval.ts';
import { hasRole } from '../../contract/principal.ts';
import { otherArguments } from '../../contract/review.ts';
import { ownerInWords, takesAnyOne } from '../../contract/voters.ts';
import { Votes } from '../calls/votes.tsx';
import { useNow } from '../data/clock.ts';
import { useSession } from '../session/session.ts';
import { Badge, Mark } from '../ui/badge.tsx';
import { timeLeft } from '../ui/format.ts';
import { Icon } from '../ui/icon.tsx';
import { attributeLinks, CallerLink, CallLink, conversationOf, sessionLink } from '../ui/links.tsx';
import { Part } from '../ui/page.tsx';
import { Text, Time } from '../ui/text.tsx';
import { Facts, Values } from '../ui/values.tsx';
import { Edits } from './edits.tsx';
import { Proposal, type ProposalProps } from './proposal.tsx';
import { isPending, needOf } from './standing.ts';

interface Props {
  approval: Approval;
}

const TimeLeft = ({ until }: { until: string }): ReactNode => timeLeft(until, useNow());

export function Badges({ approval }: Props): ReactNode {
  const { risk, preview, revision, requirements, expires_at: expiry } = approval;
  return (
    <div className="row">
      <Mark word={risk} />
      {preview?.sandboxed !== undefined && (
        <Badge tone={preview.sandboxed ? 'plain' : 'bad'} icon={preview.sandboxed ? 'shield' : 'exposed'}>
          {preview.sandboxed ? 'Sandboxed' : 'Not sandboxed'}
        </Badge>
      )}
      {revision > 1 && <Badge tone="info">Edited, revision {revision}</Badge>}
      {approval.escalated_seconds > 0 && <Badge tone="info">Escalated</Badge>}
      {!takesAnyOne(requirements) &&
        requirements.map((each) => (
          <Badge key={each.rule} tone={each.missing === 0 ? 'good' : 'info'}>
            <Text>{`${each.quorum - each.missing} of ${needOf(each)}`}</Text>
          </Badge>
        ))}
      {isPending(approval) && (
        <Badge tone="plain" icon="clock">
          <TimeLeft until={expiry} />
        </Badge>
      )}
    </div>
  );
}

export function RequestBody({ approval, leftOut, whole }: ProposalProps): ReactNode {
  const { id, preview, attributes, parent_id: parent } = approval;
  const [given, seesDrafts] = [otherArguments(approval), hasRole(useSession().me, 'auditor')];
  return (
    <>
      <header>
        <div className="heading">
          <h2>
            <Text>{approval.principal}</Text>
            {/* A token has the name of the person whose agent holds it. */}
            <span className="muted">{approval.principal === approval.owner && '’s agent'} asks to run</span>{' '}
            <Text>{approval.tool_name}</Text>
          </h2>
          <Link to="/conversation" search={conversationOf(approval)} className="with-icon">
            <Icon name="talk" /> Conversation
          </Link>
        </div>
        <Badges approval={approval} />
        <p className="why">
          <b>Why it was held</b> <Text>{approval.reason}</Text>
          {approval.reason.includes(' is left. ') && ' These figures are from when it was held.'}
        </p>
      </header>
      <Edits approval={approval} />
      <Proposal approval={approval} leftOut={leftOut} whole={whole} />
      {(!preview?.draft || Object.keys(given).length > 0) && (
        <Part title="Arguments">
          <Values key={approval.revision} of={given} />
        </Part>
      )}
      {Object.keys(attributes).length > 0 && (
        <Part title="Attributes">
          <Values of={attributes} />
        </Part>
      )}
      {approval.votes.length > 0 && (
        <Part title="Votes">
          <Votes votes={approval.votes} revision={approval.revision} />
        </Part>
      )}
      <Facts
        of={{
          Asked: <Time at={approval.created_at} />,
          ...(approval.owner !== null && { 'Acts for': ownerInWords(approval) }),
          Caller: <CallerLink name={approval.principal} />,
          Session: sessionLink(approval),
          'All that was done for': attributeLinks(approval),
          Call: <CallLink id={id}>Open its trace</CallLink>,
          Draft: preview?.draft && seesDrafts && (
            <Link to="/drafts" search={{ principal: approval.principal, session_id: approval.session_id ?? undefined }}>
              Find it
            </Link>
          ),
          Workflow: parent && <CallLink id={parent}>Open the workflow</CallLink>,
        }}
      />
      <Facts of={{ 'About the tool': approval.description }} />
    </>
  );
}
