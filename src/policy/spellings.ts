import { stat } from 'node:fs/promises';
import { posix, relative, resolve, sep } from 'node:path';
import type { JsonObject } from '../contract/fields.ts';
import type { WorkspaceGuard } from '../guards/workspace/guard.ts';
import { isUrl } from '../guards/workspace/paths.ts';

/**
 * The arguments as policy sees them, with each path given from the workspace's root. Nearly always there is one set. A link
 * has its own name and its target's, and a folder is both `hr` and `hr/`. Since a rule may be written for either, there
 * is a set for each. `names` are the arguments that hold paths.
 */
export async function spellingsOf(
  workspace: WorkspaceGuard,
  names: readonly string[],
  args: Readonly<JsonObject>,
): Promise<JsonObject[]> {
  let sets: JsonObject[] = [args];
  for (const name of names) {
    const given = args[name];
    if (typeof given !== 'string') continue;
    // A tool's error gives the real name of a look-alike, so a rule on that name must hold for this call too.
    const meant = isUrl(given) ? [] : await workspace.pathsLike(given);
    const forms = new Set((await Promise.all([given, ...meant].map((path) => formsOf(workspace, path)))).flat());
    sets = sets.flatMap((set) => [...forms].map((form) => ({ ...set, [name]: form })));
  }
  return sets;
}

/** The same for a rule's example, whose paths need not exist. */
export function spelledPlainly(names: readonly string[], args: JsonObject): JsonObject {
  const plain = names.flatMap((name) => {
    const given = args[name];
    return typeof given === 'string' && !isUrl(given) ? [[name, posix.normalize(given)]] : [];
  });
  return { ...args, ...Object.fromEntries(plain) };
}

async function formsOf(workspace: WorkspaceGuard, given: string): Promise<string[]> {
  const fromRoot = (absolute: string): string => relative(workspace.root, absolute).split(sep).join('/') || '.';
  // The tool will refuse a path that cannot be resolved, unless it acts on a link itself.
  const reach = (path: string): Promise<string | undefined> =>
    workspace.resolve(path, 'read').then(
      ({ absolute }) => absolute,
      () => undefined,
    );
  const [named, target] = [resolve(workspace.root, given), await reach(given)];
  // A move or a deletion follows the links above an entry, and not the entry itself.
  const folder = target === named ? undefined : await reach(resolve(named, '..'));
  const entry = folder && resolve(folder, posix.basename(fromRoot(named)));
  const paths = [target, entry, named].flatMap((each) => (each === undefined ? [] : fromRoot(each)));
  // The workspace's own path may lead through a link.
  const inside = paths.filter((path) => path !== '..' && !path.startsWith('../'));
  if (isUrl(given)) {
    // A tool that takes no URLs reads this as a path, and `..` can take that anywhere.
    const scheme = given.slice(0, given.indexOf(':') + 1);
    return [given, ...sentAs(given), ...inside.filter((path) => !path.startsWith(scheme))];
  }
  if (inside.length === 0) return [given];
  const stats = target === undefined ? undefined : await stat(target).catch(() => undefined);
  const isFolder = stats?.isDirectory() ?? given.endsWith('/');
  return inside.flatMap((path) => (isFolder && path !== '.' ? [path, `${path}/`] : path));
}

/** A URL as it goes out, if letter case, `..` or escapes make that another. */
function sentAs(url: string): string[] {
  const { href } = URL.parse(url) ?? { href: url };
  return href === `${url}/` ? [] : [href];
}
