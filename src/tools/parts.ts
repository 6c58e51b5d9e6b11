import type { Config } from '../config/schema.ts';
import type { NetworkGuard } from '../guards/network/guard.ts';
import type { Site } from '../guards/sites.ts';
import type { WorkerPool } from '../base/workers.ts';
import type { Connections } from './sql/connection.ts';

export interface Guards extends Site {
  network: NetworkGuard;
}

export type ToolSettings = Pick<
  Config,
  | 'files'
  | 'shell'
  | 'limits'
  | 'databases'
  | 'queries'
  | 'models'
  | 'search'
  | 'email'
  | 'slack'
  | 'webhooks'
  | 'sinks'
  | 'network'
>;

/** What the built-in tools stand on. */
export interface ToolParts extends Guards, Omit<ToolSettings, 'network'> {
  workers: WorkerPool;
  connections: Connections;
  /** Runs `stop` when the tools have been replaced or the server shuts down, after their last call has ended. */
  atClose: (stop: () => Promise<unknown>) => void;
}
