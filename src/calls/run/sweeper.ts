import { Loop } from '../../base/timing/loop.ts';
import type { Services } from '../services.ts';
import { expireOverdueCalls, reapLapsedLeases } from '../store/lapse.ts';
import { endWorkOfRevokedKeys } from '../store/revoke.ts';
import { Contact } from './contact.ts';

/** A call may be committed just after its key was revoked, by a replica that had not heard yet. */
const LATE_SECONDS = 600;

/** Expires calls that nobody decided, ends those of revoked keys, and marks as unknown those whose holder has gone silent. */
export function startSweeper({ db, log, settings, redactor }: Services, onEnded: () => void): Loop {
  const contact = new Contact(settings.poll_seconds);
  let hasSwept = false;
  return new Loop('Sweeping for expired and abandoned calls', settings.poll_seconds, log, async () => {
    if (await contact.through(expireOverdueCalls(db, redactor))) onEnded();
    if (await endWorkOfRevokedKeys(db, redactor, hasSwept ? LATE_SECONDS : undefined)) onEnded();
    hasSwept = true;
    // Nobody else uses the embedded database, so a lease there lapses only if this process is busy or asleep.
    if (!db.shared || !contact.hasLasted(settings.lease_seconds)) return;
    if (await reapLapsedLeases(db, redactor)) onEnded();
  });
}
