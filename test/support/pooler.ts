import { startPooler } from '../../chaos/pooler.ts';
import { later, scratchFolder } from './cleanup.ts';

/** The URL of this database through a PgBouncer in transaction mode, which has ten sessions. */
export const behindPooler = (url: string) => startPooler({ folder: scratchFolder, later }, url);
