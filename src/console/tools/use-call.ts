import { useQuery } from '@tanstack/react-query';
import type { Envelope } from '../../contract/call.ts';
import { pollUntilSettled } from '../calls/result.tsx';
import { useSession } from '../session/session.ts';

/** A call that has just been made, as it stands now. */
export function useCall(first: Envelope): Envelope {
  const { client } = useSession();
  const { data = first } = useQuery<Envelope>({
    queryKey: ['call', first.id],
    queryFn: ({ signal }) => client.getCall(first.id, { signal }),
    enabled: pollUntilSettled(first) !== false,
    refetchInterval: ({ state }) => pollUntilSettled(state.data),
  });
  return pollUntilSettled(first) === false ? first : data;
}
