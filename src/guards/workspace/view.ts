// A draft is mounted in another mount namespace, at FOLDER/draft-view/WORKSPACE, and the server reaches it through
// /proc/PID/root. The kernel would resolve an absolute link there from the server's own root, and so land in the real
// workspace. The code that follows links therefore takes the start of such a path for its root.

export const VIEW_FOLDER = 'draft-view';

const VIEW = new RegExp(`^(/proc/\\d+/root)/.*?/${VIEW_FOLDER}(?=/|$)`, 's');

/** The start of a path in a draft, after which it is spelt as in the real workspace. Empty for any other path. */
export function viewOf(path: string): string {
  return VIEW.exec(path)?.[0] ?? '';
}

/** The path as a command in the draft knows it, which is where the real file is. */
export function outOfView(path: string): string {
  return path.slice(viewOf(path).length);
}

/** The path as the kernel gives it for an open file. Outside the draft's namespace, only empty folders are there. */
export function asOpened(path: string): string {
  return path.slice(VIEW.exec(path)?.[1]?.length ?? 0);
}
