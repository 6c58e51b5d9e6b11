import { useQuery } from '@tanstack/react-query';
import { useCallback } from 'react';
import type { Approval } from '../../contract/approval.ts';
import type { ShownPreview } from '../../contract/preview.ts';
import { isCut } from '../../contract/review.ts';
import { useSession } from '../session/session.ts';
import { explain } from '../ui/format.ts';
import { isPending } from './standing.ts';

export interface Whole {
  /** The preview with nothing cut, once it has arrived. */
  preview: ShownPreview | undefined;
  isBusy: boolean;
  problem: string | undefined;
  /** This is undefined if nothing is left to fetch, or if the call has been decided, after which the server cannot give it. */
  load: (() => void) | undefined;
}

/** Fetches a preview that was cut, on demand. What was fetched for one revision is never shown for another. */
export function useWhole(approval: Approval): Whole {
  const { client } = useSession();
  const {
    data: preview,
    isFetching,
    error,
    refetch,
  } = useQuery({
    queryKey: ['whole preview', approval.id, approval.revision],
    queryFn: () => client.wholePreview(approval.id),
    enabled: false,
    // It may be megabytes long.
    gcTime: 60_000,
  });
  const load = useCallback(() => void refetch({ cancelRefetch: false }), [refetch]);
  const canLoad = isCut(approval) && isPending(approval) && preview === undefined;
  return { preview, isBusy: isFetching, problem: error ? explain(error) : undefined, load: canLoad ? load : undefined };
}
