import { useCallback, useRef, useState } from 'react';
import type { Approval } from '../../contract/approval.ts';
import type { ShownPreview } from '../../contract/preview.ts';
import { isCut } from '../../contract/review.ts';
import { useSession } from '../session/session.ts';
import { explain } from '../ui/format.ts';
import { isPending } from './standing.ts';

export interface Whole {
  /** The preview with nothing cut, once it has arrived. */
  preview?: ShownPreview;
  isBusy?: boolean;
  problem?: string;
  /** This is undefined if nothing is left to fetch, or if the call has been decided, after which the server cannot give it. */
  load: (() => void) | undefined;
}

/** Fetches a preview that was cut, on demand. What was fetched for one revision is never shown for another. */
export function useWhole(approval: Approval): Whole {
  const { id, revision } = approval;
  const { client } = useSession();
  const [state, setState] = useState<Omit<Whole, 'load'> & { revision: number }>();
  const fetching = useRef<number>(undefined);
  const load = useCallback(() => {
    if (fetching.current === revision) return;
    fetching.current = revision;
    setState({ revision, isBusy: true });
    function settle(result: Omit<Whole, 'load'>): void {
      if (fetching.current !== revision) return;
      fetching.current = undefined;
      setState({ revision, ...result });
    }
    client.wholePreview(id).then(
      (preview) => settle({ preview }),
      (error: unknown) => settle({ problem: explain(error) }),
    );
  }, [client, id, revision]);
  const present = state?.revision === revision ? state : undefined;
  const canLoad = isCut(approval) && isPending(approval) && present?.preview === undefined;
  return { ...present, load: canLoad ? load : undefined };
}
