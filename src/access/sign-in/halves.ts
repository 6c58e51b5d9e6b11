import { hash } from 'node:crypto';
import { SIGN_IN_PREFIX } from '../../contract/sign-in.ts';

const HALF = 43;

/**
 * A secret has two halves. Its holder chooses one, and shows the server only a hash of that, the `challenge`. The server
 * chooses the other, the `code`. So the code can travel to the command line in an address, and is no use to anyone who sees it.
 */
export interface Halves {
  challenge: string;
  code: string;
}

export const challengeOf = (half: string): string => hash('sha256', half, 'base64url');

export function halvesOf(secret: string): Halves {
  const rest = secret.slice(SIGN_IN_PREFIX.length);
  return { challenge: challengeOf(rest.slice(0, HALF)), code: rest.slice(HALF) };
}
