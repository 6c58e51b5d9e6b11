import { messageOf } from '../../contract/errors.ts';
import { isJsonObject, type JsonObject } from '../../contract/fields.ts';
import { type Download, requireSuccess, textOf } from '../../guards/network/download.ts';
import { VERSION } from '../../base/package.ts';
import { quote } from '../../base/text/cut.ts';
import { ToolError } from '../../sdk/index.ts';

const MAX_ANSWER_BYTES = 4 * 1024 * 1024;
export const USER_AGENT = `Toolbooth/${VERSION}`;

/** Its address is the operator's choice, so the network guard has no say. */
export interface Service {
  url: string;
  /** Where `url` is set. */
  setting: string;
  headers: Record<string, string>;
  /** What a status other than 2xx means from this service. */
  hint: (got: Download) => string | undefined;
}

async function get(url: URL, service: Service, signal: AbortSignal): Promise<Download> {
  const response = await fetch(url, {
    headers: { accept: 'application/json', 'user-agent': USER_AGENT, ...service.headers },
    // `fetch` would take a key along.
    redirect: 'manual',
    signal,
  });
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_ANSWER_BYTES) break;
  }
  const { status, statusText, headers } = response;
  const tooLarge =
    size > MAX_ANSWER_BYTES ? new ToolError(`${url.host} answered with over ${MAX_ANSWER_BYTES} bytes.`) : undefined;
  return { url, status, statusText, headers, bytes: Buffer.concat(chunks), type: '', charset: undefined, tooLarge };
}

function usualHint({ status }: Download, { setting }: Service): string {
  if (status === 429 || status >= 500) return 'Try again later.';
  if (status >= 300 && status < 400)
    return `No redirect is followed. Ask the user to put the final address in ${setting}.`;
  return status === 400 || status === 422 ? 'Try a simpler query.' : `Ask the user to check ${setting}.`;
}

export function unexpected({ url, setting }: Service, answer: string): ToolError {
  return new ToolError(
    `${new URL(url).host} did not answer with search results, but with ${quote(answer)}. Ask the user to check ${setting}.`,
  );
}

/** One GET, whose answer must be a JSON object. */
export async function ask(
  service: Service,
  path: string,
  query: Record<string, string>,
  signal: AbortSignal,
): Promise<JsonObject> {
  const url = new URL(`${service.url.replace(/\/$/, '')}${path}?${new URLSearchParams(query).toString()}`);
  const got = await get(url, service, signal).catch((error: unknown) => {
    const why = signal.aborted ? '' : ` (${messageOf(error instanceof Error ? (error.cause ?? error) : error)})`;
    throw new ToolError(
      `${url.host} did not answer${why}. Try again later, or ask the user to check ${service.setting}.`,
    );
  });
  try {
    requireSuccess(got);
  } catch (error) {
    throw new ToolError(`${messageOf(error)}\n${service.hint(got) ?? usualHint(got, service)}`);
  }
  const text = textOf(got);
  try {
    const answer: unknown = JSON.parse(text);
    if (isJsonObject(answer)) return answer;
  } catch {
    // The text itself says more than the parser would.
  }
  throw unexpected(service, text);
}
