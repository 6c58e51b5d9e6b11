import { type Static, Type } from 'typebox';
import { ApprovalSettingsSchema } from '../approvals/settings.ts';
import { AuditSettingsSchema } from '../audit/settings.ts';
import { AuthSettingsSchema } from '../access/settings.ts';
import { CallSettingsSchema } from '../calls/settings.ts';
import { anyObject, closed, type JsonObject, label } from '../contract/fields.ts';
import { PolicySchema } from '../contract/policy.ts';
import { LimitSettingsSchema } from '../contract/settings.ts';
import { DatabaseSettingsSchema } from '../db/settings.ts';
import { DraftSettingsSchema } from '../guards/draft/settings.ts';
import { NetworkSettingsSchema } from '../guards/network/settings.ts';
import { ShellSettingsSchema } from '../guards/process/settings.ts';
import { FileSettingsSchema } from '../guards/workspace/settings.ts';
import { ServerSettingsSchema } from '../http/settings.ts';
import { McpSettingsSchema } from '../mcp/settings.ts';
import { EmailSchema, SlackSchema, WebhooksSchema } from '../delivery/settings.ts';
import { SinksSchema } from '../delivery/sink-settings.ts';
import { UpstreamsSchema } from '../catalog/sources/upstream/settings.ts';
import { SearchSettingsSchema } from '../tools/web-search/settings.ts';
import { ModelSettingsSchema } from '../tools/models/settings.ts';
import { QueriesSchema } from '../tools/sql/queries/settings.ts';
import { DatabasesSchema } from '../tools/sql/settings.ts';
import { ToolOptionsSchema } from '../options/settings.ts';
import { WorkflowsSchema } from '../workflows/settings.ts';

const path = (description: string): Type.TString => Type.String({ minLength: 1, description });

export const SettingsSchema = closed({
  workspace: Type.Optional(path('The folder that file tools are confined to. The current directory if absent.')),
  data_dir: Type.Optional(
    path(
      "Holds the embedded database and generated keys. If absent, one for each workspace in the user's state directory.",
    ),
  ),
  modules: Type.Array(path('A file.'), {
    default: [],
    description: 'TypeScript or JavaScript files that export tools.',
  }),
  tools: Type.Array(label(), { default: ['*'], description: 'Selectors for what this server offers at all.' }),
  upstreams: UpstreamsSchema,
  tool_options: ToolOptionsSchema,
  workflows: WorkflowsSchema,
  profiles: Type.Optional(anyObject({ description: 'Named overlays, of which `--profile` applies one.' })),
  server: ServerSettingsSchema,
  mcp: McpSettingsSchema,
  database: DatabaseSettingsSchema,
  auth: AuthSettingsSchema,
  policy: PolicySchema,
  approvals: ApprovalSettingsSchema,
  webhooks: WebhooksSchema,
  email: Type.Optional(EmailSchema),
  slack: Type.Optional(SlackSchema),
  sinks: SinksSchema,
  audit: AuditSettingsSchema,
  calls: CallSettingsSchema,
  limits: LimitSettingsSchema,
  files: FileSettingsSchema,
  shell: ShellSettingsSchema,
  drafts: DraftSettingsSchema,
  network: NetworkSettingsSchema,
  databases: DatabasesSchema,
  queries: QueriesSchema,
  search: SearchSettingsSchema,
  models: ModelSettingsSchema,
});
export type Settings = Static<typeof SettingsSchema>;

/** Settings with every default filled in, and every path absolute. */
export interface Config extends Settings {
  workspace: string;
  data_dir: string;
  /** True if no setting names `data_dir`, so that it follows from the workspace. */
  dataDirIsDefault: boolean;
  /** The file that was read, if any. */
  file: string | undefined;
  /** Whether the file states no setting at all. */
  isEmpty: boolean;
  profile: string | undefined;
  /** The files that a start could read as its configuration, whether or not they exist. */
  candidates: string[];
  /** Files of public keys. Whoever could change one could widen their own rights. */
  trusted: string[];
  /** The files of the signing key, the database's URL and sinks, and the data directories of other workspaces. */
  secret: string[];
  /** Gives the `policy` section of a text as the server would read it from its file. */
  readPolicy: (text: string) => JsonObject;
  /** Gives the configuration as the start read it, and as it reads now. */
  readAgain: () => Record<'first' | 'again', Omit<Config, 'readAgain'>>;
}

type Optional<Value> = Value extends readonly (infer Item)[]
  ? readonly Optional<Item>[]
  : Value extends object
    ? { [Key in keyof Value]?: Optional<Value[Key]> }
    : Value;

/** What `toolbooth.yaml` may hold, as an object. */
export type ToolboothConfig = Optional<Omit<Settings, 'database' | 'profiles'>> & {
  /** A `postgres://` URL, `'memory'`, or the whole section. */
  database?: string | Optional<Settings['database']>;
  profiles?: Record<string, ToolboothConfig>;
};
