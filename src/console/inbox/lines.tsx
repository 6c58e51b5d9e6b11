import { Fragment, type ReactNode, useMemo, useRef, useState } from 'react';
import type { ShownPreview } from '../../contract/preview.ts';
import { visible } from '../../contract/visible.ts';
import { count } from '../ui/format.ts';
import type { PreviewLine } from './preview-lines.ts';
import { partsOf } from './preview-parts.ts';

type Look = Pick<ShownPreview, 'kind' | 'marks'>;

interface Props extends Look {
  lines: readonly PreviewLine[];
}

const SQL_WORDS =
  /\b(select|insert|update|delete|merge|drop|truncate|alter|create|grant|table|into|values|set|from|join|where|and|or|returning)\b/i;
const HEADER_NAME = /^([\w-]+:|[A-Z]+(?= ))/;

/** `words` has one group, so every second piece of the split is a match. */
function stressed(text: string, words: RegExp | undefined): ReactNode {
  if (words === undefined) return visible(text);
  return text.split(words).map((piece, at) => (at % 2 === 1 ? <b key={at}>{piece}</b> : visible(piece)));
}

function contentOf({ text, start, role }: PreviewLine, { kind, marks = [] }: Look): ReactNode {
  const words = role === 'header' ? HEADER_NAME : kind === 'sql' && role === 'plain' ? SQL_WORDS : undefined;
  const cuts = marks
    .filter((mark) => mark.end > start && mark.start < start + text.length)
    .flatMap((mark) => [Math.max(0, mark.start - start), mark.end - start]);
  return [0, ...cuts].map((from, at) => {
    const piece = stressed(text.slice(from, cuts[at]), words);
    return at % 2 === 1 ? <mark key={at}>{piece}</mark> : <Fragment key={at}>{piece}</Fragment>;
  });
}

/** Shows all of the lines at once, wrapped. */
export function Lines({ lines, ...look }: Props): ReactNode {
  return (
    <div className={`lines ${lines.some(({ number = 0 }) => number > 9999) ? 'far' : ''}`}>
      {lines.map((line) => (
        <div key={line.start} className={`line ${line.role}`} data-number={line.number}>
          {contentOf(line, look)}
        </div>
      ))}
    </div>
  );
}

/** Shows the lines a part at a time, since laying out megabytes of them would freeze the page. */
export function LinesInParts({ lines, ...look }: Props): ReactNode {
  const parts = useMemo(() => partsOf(lines), [lines]);
  const [at, setAt] = useState(0);
  const ref = useRef<HTMLDivElement>(null);
  function turnTo(next: number): void {
    if (parts[next] === undefined) return;
    setAt(next);
    ref.current?.scrollIntoView({ block: 'start' });
  }
  return (
    <div ref={ref} className="parts">
      <Lines lines={parts[at] ?? []} {...look} />
      {parts.length > 1 && (
        <div className="turn">
          <span role="status">
            Part {count(at + 1)} of {count(parts.length)}
          </span>
          <button type="button" aria-disabled={at === 0} onClick={() => turnTo(at - 1)}>
            Previous
          </button>
          <button type="button" aria-disabled={at === parts.length - 1} onClick={() => turnTo(at + 1)}>
            Next
          </button>
        </div>
      )}
    </div>
  );
}
