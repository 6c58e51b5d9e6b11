import { isRiskier, type Risk } from '../../../contract/risk.ts';
import { suggest } from '../../../base/text/suggest.ts';
import type { UpstreamSettings } from '../upstream/settings.ts';
import { METHODS, type Operation } from './operations.ts';

type Rated = Pick<UpstreamSettings, 'risk' | 'risks'>;

const isNamedBy = (key: string, { id, name }: Operation): boolean => key === name || (key === id && id !== '');

/** An operation's own entry comes first, then that of its method. If several keys spell one of those, the highest risk holds. */
export function riskOf(operation: Operation, { risk: usual, risks }: Rated): Risk {
  const highest = (all: readonly Risk[]): Risk | undefined => all.find((a) => !all.some((b) => isRiskier(b, a)));
  const stated = (isMeant: (key: string) => boolean): Risk | undefined =>
    highest(Object.entries(risks).flatMap(([key, risk]) => (isMeant(key) ? risk : [])));
  return (
    stated((key) => isNamedBy(key, operation)) ??
    stated((key) => key.toUpperCase() === operation.method) ??
    (operation.method === 'DELETE' && isRiskier('dangerous', usual) ? 'dangerous' : usual)
  );
}

/** A key must mean one method or one operation. */
export function riskFaults(operations: readonly Operation[], { risks }: Rated): string[] {
  return Object.keys(risks).flatMap((key) => {
    const named = operations.filter((each) => isNamedBy(key, each)).map(({ name }) => name);
    const meanings = [...(METHODS.includes(key.toUpperCase()) ? ['the method'] : []), ...named];
    if (meanings.length > 1)
      return `"${key}" could mean ${meanings.join(' or ')}. Give a tool's name, or a method in other letter case`;
    if (meanings.length === 1) return [];
    const known = [...METHODS, ...operations.flatMap(({ id, name }) => [id, name])];
    return `"${key}" is no method, and the document has no such operation${suggest(key, known)}`;
  });
}
