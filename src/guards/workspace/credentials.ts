import { LRUCache } from 'lru-cache';
import { readExactly } from './anchor.ts';
import { anyGlobMatcher } from './deny.ts';
import { folded, settledBefore, statOf } from './paths.ts';

/** Tells whether the text of a file holds a credential. */
export type CredentialTest = (text: string) => boolean;

const MASK = '***';
/**
 * Matches a literal value after a name and its separator. It does not match a value that is empty, a boolean or null,
 * or taken from a variable.
 */
const LITERAL = String.raw`[ \t]{0,80}(?!["']?(?:\$[{(A-Za-z_]|%\w+%|\{\{|<%|(?:true|false|null)\b))["']?[^\s"'{[<]`;
const SECRET_NAME =
  '(?:token|secret|pass(?:word|wd|phrase)?|pwd|auth(?:ident|orization)?|credentials?|cookie|extraheader|' +
  '(?:api|access|secret|private|signing|license)[-_.]?key|[_.]key(?:_base)?|_pat)';

const ASSIGNED = new RegExp(`${SECRET_NAME}(?:["']?[ \\t]{0,80}[=:]|"?[ \\t]{1,80}(?=")|>|" value=)${LITERAL}`, 'i');
const ASSIGNED_IN_GIT = new RegExp(
  `(${SECRET_NAME}(?<!signingkey|askpass)[ \\t]{0,80}=)${LITERAL}(?:\\\\\\r?\\n|.)*`,
  'gi',
);
const WELL_KNOWN =
  /PRIVATE KEY-----|\b(?:gh[pousr]_|github_pat_|glpat-|npm_(?!config|package)|pypi-|xox[abprs]-|sk-|hf_|AKIA|Bearer )[\w-]{16}/;
const BUNDLER_LOGIN = /^BUNDLE_\w{1,200}__(?:COM|ORG|NET|IO|DEV)\b/m;
const OAUTH_FIELD =
  /"(?:client_secret|(?:refresh|access)_token|private_key|http-basic|(?:github|gitlab)-(?:oauth|token)|bearer|auths)"/;
const LOGIN_IN_URL = /(?<=(\w{1,20}):\/\/)([^\s/"]{1,4000})@(?=([\w.-]{0,100}))/g;
const TOKEN_IN_QUERY = /(?<=[?&]\w{0,20}(?:token|key|secret|password|sig)=)[^\s&"'$]+/gi;

/** Masks the logins and tokens in the text's URLs. */
export function maskUrls(text: string): string {
  const masked = text.replace(LOGIN_IN_URL, (whole, scheme: string, login: string, host: string) => {
    const [, password] = login.split(':');
    // Over HTTP a lone name is usually a token, except at the hosts that put the account's name in every clone URL.
    const isName = !/^http/i.test(scheme) || (login.length < 32 && /^(?:bitbucket\.org|dev\.azure\.com)$/.test(host));
    const isHarmless = password === undefined ? isName || login.startsWith('$') : /^\$[{A-Z_]/.test(password);
    return isHarmless ? whole : `${MASK}@`;
  });
  return masked.replace(TOKEN_IN_QUERY, MASK);
}

/** Masks the credentials in a git configuration, so that the result still parses. */
export function maskGitSettings(text: string): string {
  return maskUrls(text).replace(ASSIGNED_IN_GIT, (_line: string, name: string, at: number, all: string) => {
    // The rest of the line is removed, so a quotation that is open at this point must be closed.
    const before = all.slice(all.lastIndexOf('\n', at) + 1, at).replace(/\\./g, '');
    return `${name}${MASK}${before.split('"').length % 2 === 0 ? '"' : ''}`;
  });
}

const hasToken: CredentialTest = (text) => WELL_KNOWN.test(text) || maskUrls(text) !== text;
const hasSetting: CredentialTest = (text) => hasToken(text) || ASSIGNED.test(text) || BUNDLER_LOGIN.test(text);

/**
 * Matches a line of `.envrc` that only calls direnv's own functions. Any other line may set a secret under any name.
 */
const DIRENV_LINE =
  /^(?:$|#|(?:use|layout|dotenv\w*|source_\w+|watch_\w+|PATH_add|path_add|strict_env|if|then|else|fi)\b[^=]*$)/;

/** Builds need these files and they are usually harmless, so each is judged by its contents. */
const JUDGED = (
  [
    [
      '.npmrc .yarnrc .yarnrc.yml bunfig.toml .bunfig.toml pip.conf pip.ini uv.toml auth.toml .condarc nuget.config ' +
        'gradle.properties local.properties {key,keystore,sentry}.properties .sentryclirc **/.{m2,mvn}/settings*.xml ' +
        '**/.bundle/config **/.cargo/config{,.toml} .gitconfig .gitmodules .lfsconfig .hgrc **/.hg/hgrc .curlrc .wgetrc ' +
        '{,.}mcp.json claude_desktop_config.json **/.claude/settings*.json local.settings.json **/.dbt/profiles.yml ' +
        'secrets.{json,toml,yaml,yml} credentials.{toml,yaml,yml}',
      hasSetting,
    ],
    [
      '{auth,credentials,token}.json *{service-account,service_account,serviceaccount,adminsdk,client_secret,-key,_credentials}*.json',
      (text): boolean => hasToken(text) || OAUTH_FIELD.test(text),
    ],
    ['.envrc', (text): boolean => hasSetting(text) || !text.split('\n').every((line) => DIRENV_LINE.test(line.trim()))],
  ] satisfies [string, CredentialTest][]
).map(([globs, test]) => ({ matches: anyGlobMatcher(globs.split(' ')), test }));

/** The test for a file of this path, or undefined if such a file is not a usual place for a credential. */
export function credentialTestFor(path: string): CredentialTest | undefined {
  const name = folded(path);
  return JUDGED.find(({ matches }) => matches(name))?.test;
}

/** A file of settings that is larger than this is not read, and counts as holding a credential. */
export const MAX_JUDGED_BYTES = 1024 * 1024;

/** Windows programs write some of these files as UTF-16, which reads as ASCII once its NULs are gone. */
export function textToJudge(bytes: Buffer): string {
  return bytes.toString('latin1').replaceAll('\0', '');
}

/** Checks files' contents for credentials, and caches each answer until the file changes. */
export class ContentJudge {
  readonly #known = new LRUCache<string, { stamp: string; answer: boolean }>({ max: 50_000 });

  /** A file that is too large, or cannot be read, counts as holding a credential. */
  holdsCredential(path: string, test: CredentialTest, maxBytes: number): boolean {
    const stats = statOf(path);
    if (!stats?.isFile()) return false;
    const stamp = `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
    const known = this.#known.get(path);
    if (known?.stamp === stamp) return known.answer;
    const isSettled = settledBefore(stats, Date.now());
    const bytes = readExactly(path, maxBytes);
    if (bytes === undefined) return true;
    const answer = test(textToJudge(bytes));
    if (isSettled) this.#known.set(path, { stamp, answer });
    return answer;
  }
}
