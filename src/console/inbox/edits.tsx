import type { ReactNode } from 'react';
import type { Approval, ArgumentChange } from '../../contract/approval.ts';
import { plural } from '../ui/format.ts';
import { Notice } from '../ui/states.tsx';
import { Text } from '../ui/text.tsx';
import { Lines } from './lines.tsx';
import { linesOf } from './preview-lines.ts';

const marked = (mark: string, value: string | undefined): string[] =>
  value?.split('\n').map((line) => mark + line) ?? [];

function Change({ change: { path, before, after, diff } }: { change: ArgumentChange }): ReactNode {
  const text = diff ?? [...marked('-', before), ...marked('+', after)].join('\n');
  return (
    <div>
      <code className="changed">
        <Text>{path}</Text>
      </code>
      {diff === undefined && before === after ? (
        <p className="changed muted">A secret in it was changed.</p>
      ) : (
        <Lines lines={linesOf({ text, kind: 'diff' })} kind="diff" />
      )}
    </div>
  );
}

/** What each edit changed of the arguments that the agent gave, the latest first. */
export function Edits({ approval: { edits, revision } }: { approval: Approval }): ReactNode {
  return (
    <>
      {edits.toReversed().map(({ revision: made, editor, changes, omitted }) => (
        <figure key={made} className="preview kind-diff edit">
          <figcaption>
            <b>
              What <Text>{editor}</Text> changed
            </b>
            <span>Revision {made}</span>
          </figcaption>
          {changes.map((change) => (
            <Change key={change.path} change={change} />
          ))}
          {omitted > 0 && (
            <p className="changed warn">And {plural(omitted, 'more change')}. Read the arguments below.</p>
          )}
        </figure>
      ))}
      {edits.length < revision - 1 && (
        <Notice tone="info" icon="info">
          It was edited before the server began to keep what edits change. The audit log has its earlier arguments.
        </Notice>
      )}
    </>
  );
}
