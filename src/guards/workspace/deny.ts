import picomatch from 'picomatch';
import { wholeGlobMatcher } from '../../base/text/glob.ts';
import { folded } from './paths.ts';

/** The usual names of files and folders that exist to hold secrets. `files.deny` adds to these. */
const USUAL_SECRETS = [
  '.env .env.* .env~ .env-* .env_* *.env .envrc.* .flaskenv .dev.vars .dev.vars.* .secrets .Renviron',
  '!{.env,.envrc,.dev.vars}.example !{example,sample}.env',
  '.ssh .gnupg id_{rsa,dsa,ecdsa,ed25519}* ssh_host_*_key !id_*.pub',
  '*.{pem,key,p8,p12,pfx,ppk,jks,keystore,keytab,kdbx} !debug.keystore',
  '.aws .azure .kube .oci kubeconfig *.kubeconfig .boto .s3cfg rclone.conf .databrickscfg .dockercfg **/.docker/config.json',
  '**/.config/{gcloud,gh,glab-cli,hub,doctl,op,sops} **/.config/containers/auth.json **/.config/git/credentials',
  '*.tfstate *.tfstate.* *.tfvars *.tfvars.json tfplan *.tfplan .terraformrc credentials.tfrc.json',
  '.vault-token .vault{-,_}pass* .password-store .git-credentials .gitcookies .netrc _netrc .authinfo .htpasswd',
  '.pgpass .pg_service.conf .my.cnf .mylogin.cnf .pypirc **/.{gem,cargo}/credentials* .credentials.json',
  '**/.{cache/,}huggingface/{token,stored_tokens} .{bash,zsh,psql,mysql,python,node_repl}_history',
].flatMap((line) => line.split(' '));

/** As in `.gitignore`: a glob with no slash matches a name at any depth, and any other a path from the top. */
export function globMatcher(glob: string): (path: string) => boolean {
  const pattern = glob.replace(/\/+$/, '');
  const matches = wholeGlobMatcher(pattern.replace(/^\.?\//, '') || '*');
  return pattern.includes('/') ? matches : (path): boolean => matches(path.slice(path.lastIndexOf('/') + 1));
}

/**
 * The globs are joined into two expressions, because every entry of the workspace is tested. An expression may
 * backtrack, so this is not for the globs of a tool's caller.
 */
export function anyGlobMatcher(globs: readonly string[]): (path: string) => boolean {
  const patterns = globs.map((glob) => glob.replace(/\/+$/, ''));
  const sourceOf = (pattern: string): string =>
    picomatch.makeRe(pattern.replace(/^\.?\//, '') || '*', { dot: true, nonegate: true, flags: 's' }).source;
  const [ofPath, ofName] = [true, false].map((hasSlash) => {
    const sources = patterns.filter((pattern) => pattern.includes('/') === hasSlash).map(sourceOf);
    return sources.length > 0 ? new RegExp(`^(?:${sources.join('|')})`, 's') : undefined;
  });
  return (path) => ofName?.test(path.slice(path.lastIndexOf('/') + 1)) === true || ofPath?.test(path) === true;
}

/** `exempt` is the operator's own exception, which also stands against what a file turns out to hold. */
export type DenyStatus = 'denied' | 'exempt' | undefined;

/**
 * Makes a test of one entry, by its path from the workspace's root. It does not look at the folders above. The
 * operator's globs are tried before the usual ones, and in each list an exception wins.
 */
export function compileDenyList(globs: readonly string[]): (relative: string) => DenyStatus {
  const [own, usual] = [matchersOf(globs, ownGlobsMatcher), matchersOf(USUAL_SECRETS, anyGlobMatcher)];
  return (relative) => {
    const path = folded(relative);
    if (own.excepts(path)) return 'exempt';
    return own.denies(path) || (usual.denies(path) && !usual.excepts(path)) ? 'denied' : undefined;
  };
}

type PathTest = (path: string) => boolean;

/** To picomatch, the punctuation of a path such as `app/(shop)/keys.json` is syntax, so it is also read as a name. */
function ownGlobsMatcher(globs: readonly string[]): PathTest {
  const matchers = [anyGlobMatcher(globs), ...globs.filter((glob) => /[^\w.*/-]/.test(glob)).map(globMatcher)];
  return (path) => matchers.some((matches) => matches(path));
}

function matchersOf(
  globs: readonly string[],
  compile: (globs: readonly string[]) => PathTest,
): Record<'denies' | 'excepts', PathTest> {
  const all = globs.map(folded);
  return {
    denies: compile(all.filter((glob) => !glob.startsWith('!'))),
    excepts: compile(all.filter((glob) => glob.startsWith('!')).map((glob) => glob.slice(1))),
  };
}
