// A registered symbol, because a tool module may import another installed copy of this package.
const BRAND = Symbol.for('toolbooth.ToolError');

type Failure = 'failed' | 'unknown' | 'stale' | 'timeout';

export interface ToolErrorOptions extends ErrorOptions {
  /**
   * `failed` (the default) says that the work did not happen. `unknown` says that it may have, as when a request was
   * sent and never answered. `stale` says that the thing the approver saw has changed, and nothing was done.
   * `timeout` says that the work ran out of a time that the tool set itself, and has stopped.
   */
  outcome?: Failure;
  /** The call has failed, but some of its work may have happened. Its budgets then keep their charges. */
  mayHaveActed?: boolean;
}

/** An error whose message is meant for the model. Any other error is logged, and the model gets a generic message. */
export class ToolError extends Error {
  override readonly name: string = 'ToolError';
  readonly outcome: Failure;
  readonly mayHaveActed: boolean;

  constructor(message: string, options: ToolErrorOptions = {}) {
    super(message, options);
    this.outcome = options.outcome ?? 'failed';
    this.mayHaveActed = options.mayHaveActed ?? (this.outcome === 'unknown' || this.outcome === 'timeout');
    Object.defineProperty(this, BRAND, { value: true });
  }
}

export function isToolError(error: unknown): error is ToolError {
  return error instanceof Error && BRAND in error;
}
