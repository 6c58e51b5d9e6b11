import { hash } from 'node:crypto';

export interface Named {
  /** Its `operationId`, or empty. */
  id: string;
  /** Such as `GET /pets/{id}`. */
  route: string;
}

const LONGEST = 64;

/**
 * Gives the function that names each of these operations. A name depends on other operations only if they would share it.
 * None of them then has it, so a rule that was written for one stops the start, and does not pass to another.
 */
export function namerOf(upstream: string, operations: readonly Named[]): (operation: Named) => string {
  const plain = ({ id, route }: Named): string => {
    const words = (id || route.replace(/^\w+/, (method) => method.toLowerCase())).split(/[^\w-]+/);
    return [upstream, ...words.filter(Boolean)].join('_');
  };
  const hashed = (operation: Named, of: string): string =>
    `${plain(operation).slice(0, LONGEST - 9)}_${hash('sha256', of).slice(0, 8)}`;
  function alone(operation: Named): string {
    const [name, original] = [plain(operation), operation.id || operation.route];
    // Letters beyond ASCII are lost, and they may be all that tells two operations apart.
    const isWhole = name.length <= LONGEST && name !== upstream && !/(?![a-z])\p{L}/iu.test(original);
    return isWhole ? name : hashed(operation, original);
  }
  const counts = new Map<string, number>();
  for (const name of operations.map(alone)) counts.set(name, (counts.get(name) ?? 0) + 1);
  return (operation) => (counts.get(alone(operation)) === 1 ? alone(operation) : hashed(operation, operation.route));
}
