import type { Admitted } from './admission.ts';
import type { Invocation } from '../invocation.ts';
import { shownPreview, storedFingerprint } from './preview.ts';
import type { Hold } from '../store/row.ts';
import type { Services } from '../services.ts';

/** One revision of a held call, as it is stored. JSON fields are text here. */
export interface Revision {
  hold: string;
  /** Absent if the shown arguments are the exact ones. */
  exactArguments: string | undefined;
  expiresSeconds: number;
}

export function revisionOf({ approvals }: Services, call: Invocation, { verdict, preview }: Admitted): Revision {
  const hold: Hold = {
    description: call.tool.definition.description,
    reason: verdict.reason,
    preview: preview ? shownPreview(call, preview) : null,
    preview_fingerprint: storedFingerprint(call, preview),
    principal: call.principal,
    source: call.source,
    step: call.step,
  };
  return {
    hold: JSON.stringify(hold),
    exactArguments: call.exactJson === call.shownJson ? undefined : call.exactJson,
    expiresSeconds: verdict.expiresSeconds ?? approvals.expires_seconds,
  };
}
