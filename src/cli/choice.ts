import { suggest } from '../base/text/suggest.ts';
import { CommandError } from './exit.ts';

/** Checked here and not where the flag is declared, since the contract's lists would slow --help. */
export function choice<Value extends string>(flag: string, given: string, values: readonly Value[]): Value {
  const found = values.find((value) => value === given);
  if (found !== undefined) return found;
  throw new CommandError('usage', `${flag} takes one of ${values.join(', ')}${suggest(given, values) || '.'}`);
}
