// The package is pinned at 1.5.1, which has no types: loading 1.6.0 crashes Node 20.
declare module 'fs-native-extensions' {
  /** Takes an exclusive lock on the open file, or gives false if another descriptor holds one. */
  export function tryLock(descriptor: number): boolean;
}
