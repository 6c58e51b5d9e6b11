import { memo, type ReactNode } from 'react';
import type { FileChange } from '../../../contract/preview.ts';
import { visible } from '../../../contract/visible.ts';
import { Badge, type Tone } from '../../ui/badge.tsx';
import { capital, count } from '../../ui/format.ts';
import { Text } from '../../ui/text.tsx';

export const TONES: Readonly<Record<FileChange['change'], Tone>> = {
  new: 'good',
  changed: 'plain',
  deleted: 'bad',
  mode: 'warn',
};

export function Counts({ added, removed }: Pick<FileChange, 'added' | 'removed'>): ReactNode {
  return (
    <span className="counts">
      <span className="good">+{count(added)}</span> <span className="bad">−{count(removed)}</span>
    </span>
  );
}

export interface FileProps {
  file: FileChange;
  /** The id of the element that has the file's diff. */
  anchor: string;
  isLeftOut: boolean;
  /** This is undefined if files cannot be left out. */
  onToggle: ((path: string) => void) | undefined;
}

function goTo(anchor: string): void {
  const diff = document.getElementById(anchor);
  diff?.scrollIntoView({ block: 'start' });
  diff?.querySelector('button')?.focus({ preventScroll: true });
}

/** One file in the list at the top of a review. Its name leads to its diff. */
export const FileRow = memo(function FileRow({ file, anchor, isLeftOut, onToggle }: FileProps): ReactNode {
  const { path, change, type, notes, diff } = file;
  const name = (
    <code className="path">
      <Text>{path}</Text>
    </code>
  );
  return (
    <li className={isLeftOut ? 'left-out' : undefined}>
      {onToggle && (
        <label>
          <input
            type="checkbox"
            aria-label={visible(`Apply ${path}`)}
            checked={!isLeftOut}
            onChange={() => onToggle(path)}
          />
        </label>
      )}
      <div className="name">
        {diff === '' ? (
          name
        ) : (
          <button type="button" className="link" onClick={() => goTo(anchor)}>
            {name}
          </button>
        )}
        {notes.map((note, at) => (
          <small key={at}>
            <Text>{note}</Text>
          </small>
        ))}
      </div>
      <div className="about">
        <Badge tone={isLeftOut ? 'warn' : TONES[change]}>
          {isLeftOut ? 'Left out' : capital(type === 'text' ? change : `${change} ${type}`)}
        </Badge>
        {file.added + file.removed > 0 && <Counts added={file.added} removed={file.removed} />}
      </div>
    </li>
  );
});
