import { memo, type ReactNode, useState } from 'react';
import type { Review } from '../../../contract/preview.ts';
import { exitOf } from '../../../contract/review.ts';
import { Badge } from '../../ui/badge.tsx';
import { capital, plural } from '../../ui/format.ts';
import { LongText } from '../../ui/text.tsx';

/** The latest commands say most about the result. The earlier ones would push the diffs out of sight. */
const LATEST = 8;
const START = /^.{0,200}/u;

/** A script is folded to the start of its first line. */
function Command({ text }: { text: string }): ReactNode {
  const [isWhole, setWhole] = useState(false);
  const start = START.exec(text)?.[0] ?? '';
  const isFolded = !isWhole && start !== text.trimEnd();
  return (
    <div className="name">
      <LongText>{isFolded ? `${start} …` : text}</LongText>
      {isFolded && (
        <button type="button" className="link" onClick={() => setWhole(true)}>
          Show the whole command
        </button>
      )}
    </div>
  );
}

export const Commands = memo(function Commands({ commands }: Pick<Review, 'commands'>): ReactNode {
  const [isAll, setAll] = useState(false);
  const first = isAll ? 0 : Math.max(0, commands.length - LATEST);
  if (commands.length === 0) return <p className="muted">No commands ran in the draft.</p>;
  return (
    <figure className="preview">
      <figcaption>
        <b>{plural(commands.length, 'command')} ran in the draft</b>
        {first > 0 && (
          <button type="button" className="link" onClick={() => setAll(true)}>
            Show {plural(first, 'earlier command')}
          </button>
        )}
      </figcaption>
      <ol className="entries" aria-label="Commands">
        {commands.slice(first).map((ran, at) => (
          <li key={first + at}>
            <Command text={ran.command} />
            <div className="about">
              <Badge tone={exitOf(ran).tone}>{capital(exitOf(ran).words)}</Badge>
            </div>
          </li>
        ))}
      </ol>
    </figure>
  );
});
