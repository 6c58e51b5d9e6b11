import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import type { Pause } from '../../contract/access.ts';
import { useSession } from '../session/session.ts';

export const PULSE = ['pulse'];

/** A server that takes longer than this over so small a question is taken to be frozen. */
const PATIENCE_MS = 4000;

/** The pauses in force. Every page asks for them, and so also learns whether the server and its database still answer. */
export function usePulse(): UseQueryResult<Pause[]> {
  const { client } = useSession();
  return useQuery({
    queryKey: PULSE,
    queryFn: async () => (await client.pauses({ limit: 1000, signal: AbortSignal.timeout(PATIENCE_MS) })).pauses,
    refetchOnMount: false,
  });
}
