import { failure } from '../ending.ts';
import { askAt } from '../errands.ts';
import { type Invocation, resumed } from '../invocation.ts';
import { takeoverSeconds } from '../places.ts';
import type { Replica } from '../replica.ts';
import type { ParkedCall } from '../store/parked.ts';
import { readArguments } from '../store/row.ts';
import { type HookAnswer, type Rating, rate, takePreview } from './hooks.ts';
import type { Previewed } from './preview.ts';

// A call's risk and preview depend on what is at its place, such as the file that it would overwrite. A replica that lacks
// the place sends an errand to the one that has it.

interface Answers {
  rate: HookAnswer<Rating>;
  preview: HookAnswer<Previewed | undefined>;
  wholePreview: HookAnswer<Previewed | undefined>;
}

const HOOKS: { [Hook in keyof Answers]: (call: Invocation) => Promise<Answers[Hook]> } = {
  rate,
  preview: takePreview,
  wholePreview: (call) => takePreview(call, true),
};

export interface HookErrand {
  hook: keyof Answers;
  call: Omit<ParkedCall, 'args'>;
  exactJson: string;
}

/** Runs one of the tool's hooks: here if this replica has the call's place, and otherwise on the replica that does. */
export function atItsPlace<Hook extends keyof Answers>(call: Invocation, hook: Hook): Promise<Answers[Hook]> {
  return call.replica.places.has(call.where.place) ? HOOKS[hook](call) : ask(call, hook);
}

async function ask<Hook extends keyof Answers>(call: Invocation, hook: Hook): Promise<Answers[Hook]> {
  const { tool, principal, source, step, attributes, exactJson } = call;
  const errand: HookErrand = {
    hook,
    exactJson,
    call: {
      id: call.id,
      tool_name: tool.name,
      tool_fingerprint: tool.fingerprintsFor(call.args)[0],
      credential: call.caller.credential,
      context: { principal, source, step },
      session_id: call.sessionId,
      attributes,
    },
  };
  const seconds = takeoverSeconds(call.replica.settings);
  const answer = await askAt<Answers[Hook]>(call.replica, call.where.place, errand, seconds);
  return answer ?? unanswered(`did not answer within ${seconds} seconds`);
}

function unanswered(why: string): HookAnswer<never> {
  return {
    ok: false,
    ending: failure('tool_unavailable', `Nothing ran: the replica that has this workspace or draft ${why}.`),
  };
}

/** Runs a hook for another replica. */
export async function answerHook(replica: Replica, { hook, call: parked, exactJson }: HookErrand): Promise<object> {
  const answered = await replica.runtimes.using<Answers[keyof Answers]>(async (runtime) => {
    const call = resumed(replica, runtime, { ...parked, args: readArguments(exactJson) });
    if (call === undefined) return unanswered(`lacks the tool ${parked.tool_name} as it is here`);
    // The asker may know only the workspace, and the session's home may be on yet another replica.
    const lost = await call.where.locate();
    return lost ? { ok: false, ending: lost } : call.where.mayHaveHome ? atItsPlace(call, hook) : HOOKS[hook](call);
  });
  if (answered.ok && answered.value && 'rawFingerprint' in answered.value) answered.value.rawFingerprint = undefined;
  return answered;
}
