import type { Risk } from '../../contract/risk.ts';
import type { Subject } from './assess.ts';
import type { Invocation } from '../invocation.ts';
import { type Keyed, pendingDigestOf } from './repeats.ts';
import type { EnvelopeRow } from '../store/row.ts';
import type { Submission } from '../submission.ts';
import type { NewCall } from '../store/create.ts';
import type { Flow } from '../store/workflow.ts';

export function flowOf(call: Invocation): Flow {
  return { principal: call.principal, digest: pendingDigestOf(call), source: call.source };
}

export function newCall(
  id: string,
  principal: string,
  { sessionId, toolCallId, attributes, parent }: Submission,
  { toolName, shownJson, redactor }: Subject,
  keyed: Keyed | undefined,
  risk: Risk | null,
): NewCall {
  const attributesJson = JSON.stringify(attributes);
  return {
    id,
    toolName,
    principal,
    sessionId,
    toolCallId,
    attributes: attributesJson,
    risk,
    arguments: shownJson,
    keyed,
    parent,
    redactedArguments: redactor.json(shownJson),
    requestMetadata: redactor.fields({
      risk,
      tool_call_id: toolCallId ?? undefined,
      parent_id: parent?.id,
      step: parent && parent.step + 1,
      attributes: attributesJson === '{}' ? undefined : attributes,
    }),
  };
}

/** What was committed, without reading it back. */
export function newRow(call: NewCall, status: EnvelopeRow['status'], createdAt: Date): EnvelopeRow {
  return {
    id: call.id,
    status,
    error_code: null,
    tool_name: call.toolName,
    session_id: call.sessionId,
    tool_call_id: call.toolCallId,
    created_at: createdAt,
    outcome: null,
  };
}
