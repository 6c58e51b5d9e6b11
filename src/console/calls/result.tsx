import type { ReactNode } from 'react';
import type { Envelope } from '../../contract/call.ts';
import { Part } from '../ui/page.tsx';
import { Values } from '../ui/values.tsx';

/** For `useLive`. A call whose outcome is unknown is done, but may yet be resolved. */
export const pollUntilSettled = (call: Envelope | undefined): number | false =>
  call?.done && call.status !== 'unknown' ? false : 1000;

export function Result({ call }: { call: Envelope }): ReactNode {
  return (
    <>
      <Part title="What the model is told">
        <Values of={call.output} />
      </Part>
      {call.data != null && (
        <details>
          <summary>Data</summary>
          <Values of={call.data} />
        </details>
      )}
    </>
  );
}
