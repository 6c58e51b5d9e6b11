import type { WorkspaceGuard } from '../guards/workspace/guard.ts';
import type { Logger } from 'pino';
import type { AccessSnapshot } from '../access/snapshot.ts';
import type { ApprovalSettings } from '../approvals/settings.ts';
import type { Redactor } from '../audit/redact.ts';
import type { Keyring } from '../access/keyring.ts';
import type { Catalog } from '../catalog/catalog.ts';
import type { LimitSettings } from '../contract/settings.ts';
import type { Database } from '../db/database.ts';
import type { Exporter } from '../providers/export.ts';
import type { NetworkGuard } from '../guards/network/guard.ts';
import type { ProcessGuard } from '../guards/process/guard.ts';
import type { Policy } from '../policy/policy.ts';
import type { Scrubber } from '../base/text/scrubber.ts';
import type { CallReads } from './store/read.ts';
import type { CallSettings } from './settings.ts';

/** What the pipeline stands on. */
export interface Services extends CallReads {
  db: Database;
  log: Logger;
  newId: () => string;
  catalog: Catalog;
  exporter: Exporter;
  policy: Policy;
  keyring: Keyring;
  access: AccessSnapshot;
  workspace: WorkspaceGuard;
  processes: ProcessGuard;
  network: NetworkGuard;
  /** For tools, from the host application. */
  dependencies: Readonly<Record<string, unknown>>;
  /** These two know the configured credentials. */
  scrubber: Scrubber;
  redactor: Redactor;
  limits: LimitSettings;
  settings: CallSettings;
  approvals: ApprovalSettings;
}
