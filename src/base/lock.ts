import { closeSync, openSync } from 'node:fs';
import { requireLibrary } from './package.ts';

/**
 * Locks a file, and gives a way to unlock it. Undefined if it is locked already. The kernel holds the lock, so it ends with
 * its process however that dies.
 */
export function lockFile(path: string, flags: 'a' | 'r+' = 'a'): (() => void) | undefined {
  const { tryLock }: typeof import('fs-native-extensions') = requireLibrary('fs-native-extensions');
  const descriptor = openSync(path, flags, 0o600);
  if (tryLock(descriptor)) return () => closeSync(descriptor);
  closeSync(descriptor);
  return undefined;
}
