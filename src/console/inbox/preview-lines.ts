import type { ShownPreview } from '../../contract/preview.ts';

export interface PreviewLine {
  text: string;
  /** Where it starts in the preview's text. */
  start: number;
  role: 'plain' | 'note' | 'file' | 'hunk' | 'added' | 'removed' | 'header';
  /** The line's number in the file, if the preview is a diff. */
  number?: number | undefined;
}

type Role = PreviewLine['role'];

function diffRoles(lines: readonly string[]): Role[] {
  // Later lines that start the same way are content, such as an SQL comment that is removed.
  const first = lines.findIndex((line) => /^[-+@]/.test(line));
  const hasNames = lines[first]?.startsWith('--- ') && lines[first + 1]?.startsWith('+++ ');
  const roles: Record<string, Role> = { '+': 'added', '-': 'removed', '@': 'hunk', ' ': 'plain' };
  return lines.map((line, at) =>
    hasNames && (at === first || at === first + 1) ? 'file' : (roles[line.charAt(0)] ?? 'note'),
  );
}

function rolesOf(kind: ShownPreview['kind'], lines: readonly string[]): Role[] {
  const before = (end: number, role: Role): Role[] => lines.map((_, at) => (at < end ? role : 'plain'));
  const through = (last: RegExp): Role[] => before(lines.findIndex((line) => last.test(line)) + 1, 'note');
  switch (kind) {
    case 'diff':
      return diffRoles(lines);
    case 'shell':
      return through(/^In .*, run:$/);
    case 'python':
      return through(/^Run in Python:$/);
    case 'sql':
      return before(/^(?:Write to|Read from) .*:$/.test(lines[0] ?? '') ? 1 : 0, 'note');
    case 'http':
    case 'message':
      return before([...lines, ''].indexOf(''), 'header');
    default:
      return [];
  }
}

/** Every line of the preview. A role only ever changes a line's colour. */
export function linesOf({ text: whole, kind }: ShownPreview): PreviewLine[] {
  const texts = whole.replace(/\n$/, '').split('\n');
  const roles = rolesOf(kind, texts);
  let end = 0;
  let next: number | undefined;
  return texts.map((text, at) => {
    const [role = 'plain', start] = [roles[at], end];
    end += text.length + 1;
    if (role === 'hunk') next = Number(/\+(\d+)/.exec(text)?.[1] ?? 1);
    const number = next !== undefined && (role === 'added' || role === 'plain') ? next++ : undefined;
    return { text, start, role, number };
  });
}
