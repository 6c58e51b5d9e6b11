import { type Static, Type } from 'typebox';
import { closed } from '../../contract/fields.ts';
import { httpUrl, seconds, section } from '../../contract/settings.ts';

/** `fetch` refuses an address with a password, and quotes it. */
function baseUrl(description: string, usual?: string): Type.TString {
  return Type.String({ ...httpUrl(description), pattern: '^https?://[^@?#]+$', ...(usual && { default: usual }) });
}

const headerValue = (description: string): Type.TString => Type.String({ pattern: '^[ -~]+$', description });

const SearxngSchema = closed({
  url: baseUrl('An instance that has `json` under `search.formats`. It is used even if `brave` is set.'),
  authorization: Type.Optional(headerValue('The `Authorization` header, for an instance behind a login.')),
});
export type SearxngSettings = Static<typeof SearxngSchema>;

const BraveSchema = closed({
  api_key: headerValue('A key for the Brave Search API.'),
  url: baseUrl('The API.', 'https://api.search.brave.com'),
});
export type BraveSettings = Static<typeof BraveSchema>;

export const SearchSettingsSchema = section({
  searxng: Type.Optional(SearxngSchema),
  brave: Type.Optional(BraveSchema),
  wikipedia: section({
    url: baseUrl('The edition that `wikipedia_search` reads.', 'https://en.wikipedia.org'),
    contact: Type.Optional(headerValue('Your email address or site, for the User-Agent. Wikimedia asks for one.')),
  }),
  timeout_seconds: seconds(20, 'How long one search may take.'),
});
export type SearchSettings = Static<typeof SearchSettingsSchema>;
