import { type Static, Type } from 'typebox';
import { closed, oneOf } from '../../../contract/fields.ts';
import { RISKS } from '../../../contract/risk.ts';
import { httpUrl, seconds } from '../../../contract/settings.ts';
import { isFraming, isHeaderName } from '../../../guards/network/guard.ts';
import { quote } from '../../../base/text/cut.ts';

const texts = (description: string): Type.TRecord<string, Type.TString> =>
  Type.Record(Type.String(), Type.String(), { default: {}, description });

export const FORWARDED = ['principal', 'session', 'attributes'] as const;

const OAuthSchema = closed(
  {
    token_url: httpUrl('Where tokens are issued.'),
    client_id: Type.String({ minLength: 1, description: 'The client that this server signs in as.' }),
    client_secret: Type.String({ minLength: 1, description: 'Its secret.' }),
    scopes: Type.Array(Type.String({ minLength: 1 }), { default: [], description: 'The scopes to ask for.' }),
  },
  { description: 'Gets a bearer token for `url` by OAuth client credentials.' },
);
export type OAuthSettings = Static<typeof OAuthSchema>;

const UpstreamSchema = closed({
  command: Type.Optional(
    Type.String({ minLength: 1, description: 'A program that speaks MCP on stdio. Give this, `url` or `openapi`.' }),
  ),
  args: Type.Array(Type.String(), { default: [], description: 'Its arguments. No shell reads them.' }),
  env: texts('Its whole environment, but for `PATH`.'),
  cwd: Type.String({ minLength: 1, default: '.', description: 'Its working directory.' }),
  openapi: Type.Optional(
    Type.String({
      minLength: 1,
      description: 'The file or the URL of an OpenAPI document, whose operations are its tools.',
    }),
  ),
  url: Type.Optional(
    httpUrl(
      "A server that speaks MCP over streamable HTTP. With `openapi`, the address that replaces the document's server.",
    ),
  ),
  headers: texts('Sent with each request to `url`.'),
  multi_segment: Type.Array(Type.String({ minLength: 1 }), {
    default: [],
    description: "With `openapi`: the path parameters that may hold slashes, such as a file's path.",
  }),
  oauth: Type.Optional(OAuthSchema),
  forward: Type.Array(oneOf(FORWARDED), { default: [], description: 'What it is told about each call.' }),
  risk: oneOf(RISKS, {
    default: 'caution',
    description: "The risk of its tools. The server's own hints count for nothing.",
  }),
  risks: Type.Record(Type.String(), oneOf(RISKS), {
    default: {},
    description: 'The risk of single tools, by their names there or here. With `openapi`, also that of a method.',
  }),
  timeout_seconds: Type.Optional(
    Type.Number({ exclusiveMinimum: 0, description: 'How long a call may take. `limits.tool_seconds` if absent.' }),
  ),
  start_seconds: seconds(10, 'How long start-up waits for its tools. If they come later, they join then.', 0),
  refresh_seconds: seconds(
    30,
    'How often its tools are listed again, and the longest pause between tries to reach it.',
  ),
});
export type UpstreamSettings = Static<typeof UpstreamSchema>;

export const UpstreamsSchema = Type.Record(Type.String(), UpstreamSchema, {
  default: {},
  description: 'MCP servers and OpenAPI services whose tools join the catalog, by name.',
});

/** Whether an `openapi` setting is a URL, and not a file. */
export const isFetched = (openapi: string): boolean => /^https?:/i.test(openapi);

/** The path of an upstream's OpenAPI document, if that is a file. */
export function documentFileOf({ openapi }: UpstreamSettings): [path: string] | [] {
  return openapi === undefined || isFetched(openapi) ? [] : [openapi];
}

const isSendable = (header: string, value: string): boolean =>
  isHeaderName(header) && !isFraming(header) && /^[\t -~\x80-\xff]*$/.test(value.trim());

export function upstreamFaults(name: string, settings: UpstreamSettings, maxToolSeconds: number): string[] {
  const { command, openapi, url, args, env, headers, oauth, timeout_seconds: timeout = 0 } = settings;
  const isSet = (value: object): boolean => Object.keys(value).length > 0;
  const isOverHttp = (url ?? openapi) !== undefined;
  const hasLogin = (address = ''): boolean => /^https?:\/\/[^/?#]*@/i.test(address);
  return [
    !/^[a-zA-Z_][\w-]{0,31}$/.test(name) &&
      'the name must be up to 32 letters, digits, _ and -, with no digit or - first',
    (command === undefined) !== isOverHttp && 'give either command or url, for an MCP server, or else openapi',
    openapi === undefined && isSet(settings.multi_segment) && 'multi_segment needs openapi',
    openapi !== undefined && isFetched(openapi) && !URL.canParse(openapi) && 'openapi is not a valid URL',
    openapi !== undefined &&
      [openapi, url].some(hasLogin) &&
      'a login goes in an Authorization header, and not in a URL',
    !isOverHttp && isSet(headers) && 'headers need a url',
    ...Object.entries(openapi === undefined ? {} : headers).map(
      ([header, value]) =>
        !isSendable(header, value) &&
        `the header ${quote(header)} cannot be set, or has a character that HTTP does not allow`,
    ),
    !isOverHttp && oauth !== undefined && 'oauth needs a url',
    oauth !== undefined &&
      Object.keys(headers).some((header) => header.toLowerCase() === 'authorization') &&
      'give either oauth or an Authorization header',
    command === undefined && (isSet(args) || isSet(env)) && 'args and env need a command',
    timeout > maxToolSeconds && `timeout_seconds is above limits.max_tool_seconds (${maxToolSeconds})`,
  ].flatMap((fault) => (fault ? `upstreams.${name}: ${fault}` : []));
}
