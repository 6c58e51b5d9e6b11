import { Fragment, memo, type ReactNode } from 'react';
import type { PreviewKind, ShownPreview } from '../../contract/preview.ts';
import { visible } from '../../contract/visible.ts';
import { plural } from '../ui/format.ts';
import { type PreviewLine, linesOf } from './preview-lines.ts';

const TITLES: Readonly<Record<PreviewKind, string>> = {
  diff: 'Changes',
  shell: 'Command',
  python: 'Python',
  sql: 'SQL',
  http: 'HTTP request',
  message: 'Message',
};

const SQL_WORDS =
  /\b(select|insert|update|delete|merge|drop|truncate|alter|create|grant|table|into|values|set|from|join|where|and|or|returning)\b/i;
const HEADER_NAME = /^([\w-]+:|[A-Z]+(?= ))/;

/** `words` has one group, so every second piece of the split is a match. */
function stressed(text: string, words: RegExp | undefined): ReactNode {
  if (words === undefined) return visible(text);
  return text.split(words).map((piece, at) => (at % 2 === 1 ? <b key={at}>{piece}</b> : visible(piece)));
}

function contentOf({ text, start, role }: PreviewLine, { kind, marks = [] }: ShownPreview): ReactNode {
  const words = role === 'header' ? HEADER_NAME : kind === 'sql' && role === 'plain' ? SQL_WORDS : undefined;
  const cuts = marks
    .filter((mark) => mark.end > start && mark.start < start + text.length)
    .flatMap((mark) => [Math.max(0, mark.start - start), mark.end - start]);
  return [0, ...cuts].map((from, at) => {
    const piece = stressed(text.slice(from, cuts[at]), words);
    return at % 2 === 1 ? <mark key={at}>{piece}</mark> : <Fragment key={at}>{piece}</Fragment>;
  });
}

/** All of it, wrapped. The count of lines gives away anything that blank ones push out of sight. */
export const Preview = memo(function Preview({ preview }: { preview: ShownPreview }): ReactNode {
  const lines = linesOf(preview);
  const total = (role: PreviewLine['role']): number => lines.filter((line) => line.role === role).length;
  return (
    <figure className={`preview kind-${preview.kind ?? 'text'}`}>
      <figcaption>
        <b>{(preview.kind && TITLES[preview.kind]) ?? 'Preview'}</b>
        {preview.marks && <span>Risky parts are underlined</span>}
        {preview.kind === 'diff' && (
          <span>
            <span className="good">+{total('added')}</span> <span className="bad">−{total('removed')}</span>
          </span>
        )}
        <span>{plural(lines.length, 'line')}</span>
      </figcaption>
      <div className="lines">
        {lines.map((line) => (
          <div key={line.start} className={`line ${line.role}`} data-number={line.number}>
            {contentOf(line, preview)}
          </div>
        ))}
      </div>
    </figure>
  );
});
