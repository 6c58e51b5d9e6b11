import type { CallStatus } from '../contract/call.ts';
import { NoAnswerError, RequestError } from '../contract/errors.ts';

export const EXIT = { ok: 0, failed: 1, usage: 2, denied: 3, pending: 4, unknown: 5, server: 6 } as const;
export type Exit = keyof typeof EXIT;

/** Ends a command with a message and an exit code. */
export class CommandError extends Error {
  override readonly name: string = 'CommandError';
  readonly exit: Exit;

  constructor(exit: Exit, message: string) {
    super(message);
    this.exit = exit;
  }
}

const EXIT_OF_STATUS: Record<CallStatus, Exit> = {
  succeeded: 'ok',
  failed: 'failed',
  cancelled: 'failed',
  denied: 'denied',
  expired: 'denied',
  pending: 'pending',
  queued: 'pending',
  running: 'pending',
  unknown: 'unknown',
};

export function exitAs(status: CallStatus): void {
  process.exitCode = EXIT[EXIT_OF_STATUS[status]];
}

export function exitOf(error: unknown): Exit {
  if (error instanceof CommandError) return error.exit;
  // The fault is in the server's files, and not in the command.
  if (error instanceof RequestError && error.code === 'invalid_config') return 'failed';
  if (error instanceof RequestError) return [400, 404, 422].includes(error.status) ? 'usage' : 'server';
  return error instanceof NoAnswerError ? 'server' : 'failed';
}
