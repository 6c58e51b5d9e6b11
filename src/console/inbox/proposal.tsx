import { type ReactNode, useCallback } from 'react';
import type { Approval } from '../../contract/approval.ts';
import { useSession } from '../session/session.ts';
import { Preview } from './preview.tsx';
import { DraftReview } from './review/review.tsx';
import { type LeftOut, NO_PATHS } from './review/use-left-out.ts';
import { barsOf, isPending } from './standing.ts';
import type { Whole } from './use-whole.ts';

export interface ProposalProps {
  approval: Approval;
  leftOut: LeftOut;
  /** This is absent where the whole preview cannot be asked for. */
  whole?: Whole;
}

/** What a request would do: its preview, a draft's changes, or both. */
export function Proposal({ approval, leftOut, whole }: ProposalProps): ReactNode {
  const { id, revision } = approval;
  const { toggle } = leftOut;
  const { me } = useSession();
  const onToggle = useCallback((path: string) => toggle(approval, path), [toggle, approval]);
  const preview = whole?.preview ?? approval.preview;
  if (preview === null) return null;
  // The text of a call that applies a draft only repeats the review.
  const isApplying = preview.draft?.message !== undefined;
  return (
    <>
      {!isApplying && <Preview key={`text ${revision}`} preview={preview} isInParts={whole?.preview !== undefined} />}
      {preview.draft && (
        <DraftReview
          key={`draft ${revision}`}
          review={preview.draft}
          // If someone else has approved it, the files that were unticked here were applied all the same.
          unticked={isPending(approval) ? leftOut.of(id) : NO_PATHS}
          onToggle={isApplying && barsOf(approval, me).edit === undefined ? onToggle : undefined}
          firstFetched={whole?.preview && approval.preview?.draft?.files.find(({ diff }) => diff === null)?.path}
          onLoad={whole?.load}
        />
      )}
    </>
  );
}
