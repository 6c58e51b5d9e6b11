import { DeliveryError } from '../../delivery/post.ts';
import { ToolError } from '../../sdk/index.ts';

export function pauseOf({ retryAfterSeconds: seconds, status }: DeliveryError): string {
  return status !== undefined && seconds > 0 ? ` It asks for a pause of ${seconds} seconds.` : '';
}

/** Tells the model whether the message may have arrived. `advice` is for one that did not. */
export function undelivered(error: unknown, receiver: string, advice: string): never {
  if (!(error instanceof DeliveryError)) throw error;
  const why = error.message.replace(/[.:\s]{1,4}$/, '');
  if (error.mayHaveArrived)
    throw new ToolError(
      `The message was sent to ${receiver}, which did not confirm it (${why}). It may have arrived.`,
      {
        outcome: 'unknown',
      },
    );
  throw new ToolError(`The message was not delivered to ${receiver} (${why}).${pauseOf(error)} ${advice}`);
}
