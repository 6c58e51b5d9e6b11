import { memo, type ReactNode, useMemo, useState } from 'react';
import { visible } from '../../../contract/visible.ts';
import { Icon } from '../../ui/icon.tsx';
import { Text } from '../../ui/text.tsx';
import { LinesInParts } from '../lines.tsx';
import { linesOf } from '../preview-lines.ts';
import { Counts, type FileProps } from './file-row.tsx';

const Hunks = memo(function Hunks({ text }: { text: string }): ReactNode {
  const lines = useMemo(() => linesOf({ text, kind: 'diff' }), [text]);
  return <LinesInParts lines={lines} kind="diff" />;
});

interface Props extends FileProps {
  startsFolded: boolean;
  /** Fetches the whole preview, if that can be done. */
  onLoad: (() => void) | undefined;
}

/** One file's diff, which is not laid out until it is open. */
export const FileDiff = memo(function FileDiff(props: Props): ReactNode {
  const { file, anchor, isLeftOut, startsFolded, onToggle, onLoad } = props;
  const { path, diff } = file;
  const [chosen, setChosen] = useState<boolean>();
  const isOpen = diff !== null && (chosen ?? !startsFolded);
  function flip(): void {
    setChosen(!isOpen);
    if (diff === null) onLoad?.();
  }
  const deed = isLeftOut ? 'Put back' : 'Leave out';
  return (
    <figure id={anchor} className={`preview kind-diff file-diff ${isLeftOut ? 'left-out' : ''}`}>
      <figcaption>
        <button
          type="button"
          className="link fold"
          aria-expanded={isOpen}
          aria-disabled={diff === null && onLoad === undefined}
          onClick={flip}
        >
          <Icon name="back" />
          <code className="path">
            <Text>{path}</Text>
          </code>
        </button>
        <span className="about">
          {diff === null && <span className="warn">Too long</span>}
          {diff !== null && !isOpen && <span className="warn">Folded</span>}
          <Counts added={file.added} removed={file.removed} />
        </span>
        {onToggle && (
          <button type="button" className="link" aria-label={visible(`${deed} ${path}`)} onClick={() => onToggle(path)}>
            {deed}
          </button>
        )}
      </figcaption>
      {isOpen && <Hunks text={diff} />}
    </figure>
  );
});
