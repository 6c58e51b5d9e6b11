import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { isPem } from '../audit/proof/keys.ts';
import { documentFileOf } from '../catalog/sources/upstream/settings.ts';
import { refuseToStart } from '../contract/errors.ts';
import type { JsonObject } from '../contract/fields.ts';
import { settleInterruptedCommands } from '../guards/process/planted.ts';
import { type Fault, formatFault, formatPath, type Path } from '../schema/faults.ts';
import { validatorFor } from '../schema/validator.ts';
import { pathsOfFileSink } from '../delivery/file-sink.ts';
import { dataDirsOver, defaultDataDir, foreignDataDirs } from './data-dirs.ts';
import { emptyLimits } from './empty-limits.ts';
import { defaultFiles, findDefaultFile, readConfigFile } from './file.ts';
import { overlay } from './overlay.ts';
import { asSettings, type Flags, findOverrides, type Override } from './overrides.ts';
import { readPolicyDraft } from './policy-draft.ts';
import { applyProfile } from './profiles.ts';
import { type Config, SettingsSchema } from './schema.ts';
import { fillVariables } from './variables.ts';

export interface ConfigSources {
  cwd: string;
  env: NodeJS.ProcessEnv;
  flags?: Flags;
  /** Settings from a program. They take the file's place, and beat the environment. */
  inCode?: JsonObject | undefined;
}

/** Where a server that ran with no file may have noted a command that could write one in the current folder. */
export function dataDirsToSettle({ cwd, env, flags = {} }: ConfigSources): string[] {
  const stated = flags.dataDir || env.TOOLBOOTH_DATA_DIR;
  return stated ? [resolve(cwd, stated)] : dataDirsOver(cwd);
}

/** A flag beats the environment, which beats the file. Every fault is reported at once. */
export function loadConfig(sources: ConfigSources): Config {
  const { cwd, env, flags = {}, inCode } = sources;
  const named = flags.config || env.TOOLBOOTH_CONFIG;
  // A command may have planted the file that is about to be read.
  if (!inCode && !named) dataDirsToSettle({ cwd, env, flags }).forEach(settleInterruptedCommands);
  const file = inCode ? undefined : named ? resolve(cwd, named) : findDefaultFile(cwd);
  const first = readConfig(sources, file);
  // A reload reads only the file that the start did. One that has appeared since may be the work of a running command.
  return { ...first, readAgain: () => ({ first, again: readConfig(sources, file) }) };
}

function readConfig(
  { cwd, env, flags = {}, inCode }: ConfigSources,
  file: string | undefined,
): Omit<Config, 'readAgain'> {
  const stated = inCode ?? (file === undefined ? {} : readConfigFile(file));
  // A program that has no profiles must not fail on a variable that is meant for the server beside it.
  const profile = flags.profile || (inCode && !inCode.profiles ? undefined : env.TOOLBOOTH_PROFILE) || undefined;
  const { settings: own, faults } = applyProfile(stated, profile, validatorFor(SettingsSchema));

  const unset: Fault[] = [];
  const filled = Object.assign({}, fillVariables(own, env, unset));
  // HOST and PORT belong to the program that embeds this one.
  const overrides = findOverrides(flags, env).filter(({ path }) => !inCode || path[0] !== 'server');
  const outside = overrides.map(asSettings).reduce(overlay, {});
  const merged = inCode ? overlay(outside, filled) : overlay(filled, outside);
  const winners = inCode ? [] : overrides;
  const overriding = (path: Path): Override | undefined => winners.find((winner) => isSame(winner.path, path));
  faults.push(...emptyLimits(stated), ...unset.filter(({ path }) => overriding(path) === undefined));

  const validator = validatorFor(
    SettingsSchema,
    Object.keys(merged).map((name) => name.toLowerCase()),
  );
  const checked = validator.normalise(merged, { maxDepth: 64, anyCase: true });
  if (!checked.ok) faults.push(...checked.faults.filter(({ path }) => !faults.some((one) => isSame(one.path, path))));
  if (!checked.ok || faults.length > 0) {
    const lines = faults.map((fault) => {
      const source = overriding(fault.path)?.source;
      return formatFault(source === undefined ? fault : { ...fault, path: [source] }, mayQuote);
    });
    throw refuseToStart(`The configuration${file === undefined ? '' : ` in ${file}`} has faults`, lines);
  }

  const settings = checked.value;
  const folder = file === undefined ? cwd : dirname(file);
  const place = (path: string, from = folder): string =>
    resolve(
      from,
      path.replace(/^~(?=$|[\\/])/, () => homedir()),
    );
  const folderAt = (name: 'workspace' | 'data_dir', fallback: string): string =>
    place(settings[name] ?? fallback, overriding([name]) ? cwd : folder);
  const workspace = folderAt('workspace', cwd);
  const { jwt } = settings.auth;
  const jwksFile = jwt && !/^https?:/i.test(jwt.jwks) ? place(jwt.jwks) : undefined;
  const keyAt = (source: string): string => (isPem(source) ? source : place(source));
  const audit = {
    ...settings.audit,
    signing_key: settings.audit.signing_key && keyAt(settings.audit.signing_key),
    trusted_keys: settings.audit.trusted_keys.map(keyAt),
  };
  const sinks = settings.sinks.map((sink) => ({ ...sink, path: sink.path && place(sink.path) }));
  const upstreams = Object.fromEntries(
    Object.entries(settings.upstreams).map(([name, each]) => {
      const [document] = documentFileOf(each);
      return [name, { ...each, cwd: place(each.cwd), ...(document && { openapi: place(document) }) }];
    }),
  );
  const keyFiles = (sources: (string | undefined)[]): string[] =>
    sources.flatMap((source) => (source && !isPem(source) ? source : []));
  return {
    ...settings,
    audit,
    sinks,
    secret: [
      ...keyFiles([audit.signing_key]),
      ...sinks.flatMap(({ path }) => (path ? pathsOfFileSink(path) : [])),
      ...(env.DATABASE_URL_FILE ? [resolve(env.DATABASE_URL_FILE)] : []),
      ...foreignDataDirs(workspace),
    ],
    auth: {
      keys: settings.auth.keys.map((key) => ({ ...key, ...(key.workspace && { workspace: place(key.workspace) }) })),
      jwt: jwt && { ...jwt, jwks: jwksFile ?? jwt.jwks },
      oidc: settings.auth.oidc,
    },
    trusted: [...keyFiles([jwksFile, ...audit.trusted_keys]), ...Object.values(upstreams).flatMap(documentFileOf)],
    workspace,
    data_dir: settings.data_dir === undefined ? defaultDataDir(workspace) : folderAt('data_dir', settings.data_dir),
    dataDirIsDefault: settings.data_dir === undefined,
    modules: settings.modules.map((path) => place(path)),
    upstreams,
    databases: Object.fromEntries(
      Object.entries(settings.databases).map(([name, each]) => [
        name,
        { ...each, url: each.url.replace(/^sqlite:(?:\/\/)?(.+)/s, (_url, path: string) => `sqlite:${place(path)}`) },
      ]),
    ),
    files: { ...settings.files, read_only: settings.files.read_only.map((path) => place(path)) },
    shell: {
      ...settings.shell,
      mounts: settings.shell.mounts.map((path) => place(path)),
      python: /[\\/]/.test(settings.shell.python) ? place(settings.shell.python) : settings.shell.python,
    },
    file,
    isEmpty: Object.keys(stated).length === 0,
    profile,
    readPolicy: (text) => readPolicyDraft(text, { env, profile, stated }),
    candidates: [...defaultFiles(cwd), ...(file === undefined ? [] : [file])],
  };
}

function isSame(one: Path, other: Path): boolean {
  return formatPath(one).toLowerCase() === formatPath(other).toLowerCase();
}

/** A misplaced key could be anywhere under `auth`, and a URL may hold a password. */
function mayQuote(path: Path): boolean {
  const isUnderAuth = path.includes('auth') && !path.some((step) => step === 'roles' || step === 'preset');
  const isCredential = path.some((step) => step === 'headers' || step === 'env' || step === 'credentials');
  return !isUnderAuth && !isCredential && !/url$|secret|token|key$/i.test(String(path.at(-1)));
}
