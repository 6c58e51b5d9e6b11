import leven from 'leven';

/** `; did you mean "x"?` for the name that `given` is probably a slip for, or nothing. */
export function suggest(given: string, names: Iterable<string>): string {
  const typed = given.toLowerCase();
  let nearest: string | undefined;
  let bound = Math.min(4, Math.floor(typed.length / 3) + 2);
  for (const name of names) {
    const distance = leven(typed, name.toLowerCase(), { maxDistance: bound });
    if (distance < bound) [nearest, bound] = [name, distance];
  }
  return nearest === undefined ? '' : `; did you mean "${nearest}"?`;
}

/** The names that are most like `given`, the nearest first. */
export function nearest(given: string, names: readonly string[], count: number): string[] {
  const typed = given.slice(0, 100).toLowerCase();
  return names
    .map((name) => ({ name, distance: leven(typed, name.toLowerCase()) }))
    .sort((a, b) => a.distance - b.distance)
    .slice(0, count)
    .map(({ name }) => name);
}
