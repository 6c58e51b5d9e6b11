import type { Risk } from '../../contract/risk.ts';
import type { Row } from './table.ts';

/** What one part of a command line does. */
export interface Finding {
  risk: Risk;
  /** Completes a sentence that starts with the part. */
  why: string;
  /** `allowed`: `shell.allow` lists it. The other two are git commands that only read, and all other git commands. */
  trait?: Row['trait'] | 'allowed' | 'reads-git' | 'changes-git';
}

export interface Located extends Finding {
  /** As it is written. */
  part: string;
}

export const UNREADABLE: Finding = { risk: 'dangerous', why: 'cannot be parsed, so what it does is unknown' };
export const NOT_PLAIN: Finding = { risk: 'safe', why: 'could run other code' };

/** Variables that change which code a program loads or starts. */
const STEERS =
  /^(?:PATH|HOME|ENV|PS4|SHELL\w*|BASH\w*|(?:LD|DYLD|GIT|XDG)_\w+|\w*(?:PAGER|EDITOR|OPTIONS|OPTS?|PATH))$/;

export function assigning(name: string, value: string): Finding {
  const isHarmless = !STEERS.test(name) || (name.endsWith('PAGER') && /^(?:cat)?$/.test(value));
  return isHarmless ? NOT_PLAIN : { risk: 'caution', why: `sets ${name}, which can change what runs` };
}
