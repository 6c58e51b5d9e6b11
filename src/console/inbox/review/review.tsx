import { memo, type ReactNode, useId, useMemo } from 'react';
import type { Review } from '../../../contract/preview.ts';
import { totalLines } from '../../../contract/review.ts';
import { plural } from '../../ui/format.ts';
import { Notice } from '../../ui/states.tsx';
import { LongText, Text } from '../../ui/text.tsx';
import { Commands } from './commands.tsx';
import { FileDiff } from './file-diff.tsx';
import { Counts, type FileProps, FileRow } from './file-row.tsx';
import { foldsOf } from './folding.ts';

/** Beyond this, the browser is told to lay out only the files that are near the screen. */
const MANY_FILES = 100;

interface Props {
  review: Review;
  unticked: ReadonlySet<string>;
  onToggle: FileProps['onToggle'];
  /** The first file that the whole preview brought. It starts open however long it is, since the person asked to read it. */
  firstFetched: string | undefined;
  onLoad: (() => void) | undefined;
}

/** A draft's changes as in a code review: the message, the files, the commands that ran, and then each diff. */
export const DraftReview = memo(function DraftReview(props: Props): ReactNode {
  const { review, unticked, onToggle, firstFetched, onLoad } = props;
  const { message, files, commands, notes } = review;
  const id = useId();
  const folds = useMemo(
    () => foldsOf(files).map((isFolded, at) => isFolded && files[at]?.path !== firstFetched),
    [files, firstFetched],
  );
  const folded = folds.filter(Boolean).length;
  const entries = files.map((file, at) => ({
    file,
    anchor: `${id}-${at}`,
    isLeftOut: unticked.has(file.path),
    onToggle,
  }));
  return (
    <div className={`review stack ${files.length > MANY_FILES ? 'many' : ''}`}>
      {message === undefined ? (
        <p className="muted">
          This runs in the agent’s draft, so what it does can depend on the changes below. Approving it does not apply
          them.
        </p>
      ) : (
        <figure className="preview">
          <figcaption>
            <b>The agent’s message</b>
          </figcaption>
          <div className="message">
            <LongText>{message}</LongText>
          </div>
        </figure>
      )}
      <figure className="preview">
        <figcaption>
          <b>{plural(files.length, 'file')} changed</b>
          {onToggle && <span>Untick a file to leave it out</span>}
          {folded > 0 && <span className="warn">{plural(folded, 'diff')} folded for length</span>}
          <Counts {...totalLines(files)} />
        </figcaption>
        <ul className="entries" aria-label="Files" hidden={files.length === 0}>
          {entries.map((entry, at) => (
            <FileRow key={at} {...entry} />
          ))}
        </ul>
      </figure>
      {notes.map((note, at) => (
        <Notice key={at} tone="plain" icon="info">
          <Text>{note}</Text>
        </Notice>
      ))}
      <Commands commands={commands} />
      {entries.map(
        (entry, at) =>
          entry.file.diff !== '' && <FileDiff key={at} {...entry} startsFolded={folds[at] ?? false} onLoad={onLoad} />,
      )}
    </div>
  );
});
