/**
 * A value that is nearly always there at once. While errors are traced to the tool that they came from, each promise in the
 * process costs several microseconds, so the steps of a call that seldom wait make none.
 */
export type Soon<Value> = Value | Promise<Value>;

export function andThen<Value, Next>(value: Soon<Value>, step: (value: Value) => Soon<Next>): Soon<Next> {
  return value instanceof Promise ? value.then(step) : step(value);
}
