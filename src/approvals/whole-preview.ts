import type { Caller } from '../access/caller.ts';
import { atItsPlace } from '../calls/admit/errands.ts';
import { showsTheSame } from '../calls/admit/preview.ts';
import { resumed } from '../calls/invocation.ts';
import type { Replica } from '../calls/replica.ts';
import { RequestError } from '../contract/errors.ts';
import type { ShownPreview } from '../contract/preview.ts';
import { readApprovalAs } from './read.ts';

/** Only the start of a long preview is stored. This takes it again, and gives it if it still describes the same state. */
export async function readWholePreview(replica: Replica, reader: Caller, id: string): Promise<ShownPreview> {
  const { reads, runtimes } = replica;
  const { status, preview } = await readApprovalAs(replica, reader, id);
  if (preview === null) throw new RequestError('not_found', 'This call has no preview.');
  const held = status === 'pending' ? await reads.waiting(id) : undefined;
  if (!held?.hold)
    throw new RequestError('already_decided', 'This call is no longer pending, so only its stored preview is left.');
  return runtimes.using(async (runtime) => {
    const call = resumed(replica, runtime, held);
    const lost = call && !call.where.hasMoved ? await call.where.locate() : undefined;
    const answer = call && !call.where.hasMoved && !lost ? await atItsPlace(call, 'wholePreview') : undefined;
    if (answer?.ok && answer.value && showsTheSame(answer.value, held)) return answer.value.shown;
    const why = (lost ?? (answer?.ok === false ? answer.ending : undefined))?.outcome.output.split('\n')[0];
    throw new RequestError(
      'stale_approval',
      `The call is no longer as its preview shows.${why ? ` ${why}` : ''} Deny it, and the agent can ask again.`,
    );
  });
}
