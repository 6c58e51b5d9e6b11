import { basename } from 'node:path';
import { messageOf, refuseToStart } from '../../contract/errors.ts';
import type { ShellSettings } from '../../guards/process/settings.ts';
import { compileRe2 } from '../../base/text/re2.ts';
import type { ShellWord } from './words.ts';

/** `maybe` if a computed word could make it match. */
type Matcher = (words: readonly ShellWord[]) => boolean | 'maybe';

/** `shell.allow` and `shell.block`. */
export interface Lists {
  allows(words: readonly ShellWord[]): boolean;
  blocks: Matcher;
}

export function compileLists({ allow, block }: Pick<ShellSettings, 'allow' | 'block'>): Lists {
  const faults: string[] = [];
  const compile = (setting: string, entries: readonly string[]): Matcher[] =>
    entries.flatMap((entry, at) => {
      try {
        return matcherOf(entry);
      } catch (error) {
        faults.push(`shell.${setting}[${at}]: ${messageOf(error)}`);
        return [];
      }
    });
  const [allowed, blocked] = [compile('allow', allow), compile('block', block)];
  if (faults.length > 0) throw refuseToStart('The configuration has faults', faults);
  return {
    allows: (words) => allowed.some((matches) => matches(words) === true),
    blocks(words): boolean | 'maybe' {
      // A path to the program does not get around a block, though it does lose an allowance.
      const bare = words.map((word, at) => (at === 0 ? { ...word, value: basename(word.value) } : word));
      const answers = blocked.flatMap((matches) => [matches(words), matches(bare)]);
      return answers.includes(true) || (answers.includes('maybe') && 'maybe');
    },
  };
}

function matcherOf(entry: string): Matcher {
  if (/^regex:/i.test(entry)) {
    const expression = compileRe2(`(?s)${entry.slice('regex:'.length).trim()}`);
    return (words) => {
      const matches = expression.testExact(words.map(({ value }) => value).join(' '));
      return matches && (words.every(({ form }) => form === 'literal') || 'maybe');
    };
  }
  if (!/^[^;&|<>()$`*?"'\\]+$/.test(entry.trim())) {
    throw new Error(
      'expected the leading words of one command, with no quotes, operators or wildcards, or else "regex:" and an expression',
    );
  }
  const leading = entry.trim().split(/\s+/);
  return (words) => {
    const differs = leading.findIndex((word, at) => words[at]?.form !== 'literal' || words[at].value !== word);
    return differs === -1 || (differs > 0 && (words[differs]?.form ?? 'literal') !== 'literal' && 'maybe');
  };
}
