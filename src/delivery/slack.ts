import type { JsonObject } from '../contract/fields.ts';
import { objectOf } from '../base/values.ts';
import { quote } from '../base/text/cut.ts';
import { DeliveryError, postJson, type Transport } from './post.ts';

const ABOUT_CONTENT = /^(?:invalid_blocks|msg_(?:blocks_)?too_long)/;
/** After these, some of the work may have been done. */
const UNCERTAIN = /^(?:internal_error|fatal_error|service_unavailable)$/;

/** Calls a method of the Web API, which reports most faults with a 200. */
export async function callSlack(
  { api_url: api, token }: { api_url: string; token: string },
  method: string,
  body: object,
  signal: AbortSignal,
  { headers, transport }: { headers?: Record<string, string>; transport?: Transport } = {},
): Promise<JsonObject> {
  const { text } = await postJson(
    `${api.replace(/\/$/, '')}/${method}`,
    JSON.stringify(body),
    { ...headers, authorization: `Bearer ${token}` },
    signal,
    transport,
  );
  const answer = answerOf(text);
  if (answer.ok === true) return answer;
  if (answer.ok !== false)
    throw new DeliveryError(`the answer to ${method} cannot be read: ${quote(text)}`, { mayHaveArrived: true });
  const code = String(answer.error);
  throw new DeliveryError(`Slack refused ${method}: ${code}`, {
    code,
    isAboutContent: ABOUT_CONTENT.test(code),
    mayHaveArrived: UNCERTAIN.test(code),
  });
}

function answerOf(text: string): JsonObject {
  try {
    return objectOf(JSON.parse(text));
  } catch {
    return {};
  }
}

/** Slack reads these three as markup, such as `<!channel>`, in any text that is not `plain_text`. */
export function escapeSlack(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}
