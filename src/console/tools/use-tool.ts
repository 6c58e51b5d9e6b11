import type { UseQueryResult } from '@tanstack/react-query';
import type { ToolDetail, ToolList } from '../../contract/catalog.ts';
import { useLive } from '../data/cache.ts';
import { useSession } from '../session/session.ts';

/** The catalog may be large, and changes only with a reload or an upstream server. */
const CATALOG_MS = 10_000;

export function useCatalog(): UseQueryResult<ToolList> {
  const { client } = useSession();
  return useLive(['tools'], (signal) => client.tools({ signal }), CATALOG_MS);
}

export function useTool(name: string, isLive = true): UseQueryResult<ToolDetail> {
  const { client } = useSession();
  return useLive(
    ['tool', name],
    (signal) => client.getTool(name, { signal }),
    () => isLive && CATALOG_MS,
  );
}
