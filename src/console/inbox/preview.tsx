import { memo, type ReactNode } from 'react';
import type { PreviewKind, ShownPreview } from '../../contract/preview.ts';
import { count, plural } from '../ui/format.ts';
import { Lines, LinesInParts } from './lines.tsx';
import { type PreviewLine, linesOf } from './preview-lines.ts';

const TITLES: Readonly<Record<PreviewKind, string>> = {
  diff: 'Changes',
  shell: 'Command',
  python: 'Python',
  sql: 'SQL',
  http: 'HTTP request',
  message: 'Message',
};

interface Props {
  preview: ShownPreview;
  /** A preview that was fetched whole has no limit on its length, so it is shown a part at a time. */
  isInParts: boolean;
}

/** All of it, wrapped. The count of lines gives away anything that blank ones push out of sight. */
export const Preview = memo(function Preview({ preview, isInParts }: Props): ReactNode {
  const lines = linesOf(preview);
  const Body = isInParts ? LinesInParts : Lines;
  const total = (role: PreviewLine['role']): number => lines.filter((line) => line.role === role).length;
  // A preview that an earlier release cut has no counts of the whole, and those of its start would mislead.
  const {
    whole = preview.truncated && !preview.draft
      ? undefined
      : { lines: lines.length, added: total('added'), removed: total('removed') },
  } = preview;
  return (
    <figure className={`preview kind-${preview.kind ?? 'text'}`}>
      <figcaption>
        <b>{(preview.kind && TITLES[preview.kind]) ?? 'Preview'}</b>
        {preview.marks && <span>Risky parts are underlined</span>}
        {preview.kind === 'diff' && whole && (
          <span>
            <span className="good">+{count(whole.added)}</span> <span className="bad">−{count(whole.removed)}</span>
          </span>
        )}
        <span>
          {whole ? `${plural(whole.lines, 'line')}${preview.whole ? ', not all shown' : ''}` : 'Only the start'}
        </span>
      </figcaption>
      <Body lines={lines} kind={preview.kind} marks={preview.marks} />
    </figure>
  );
});
