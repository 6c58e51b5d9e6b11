import { type Static, Type } from 'typebox';
import { oneOf } from '../../contract/fields.ts';
import { count, seconds, section } from '../../contract/settings.ts';

const Text = Type.String({ minLength: 1 });

export const ShellSettingsSchema = section({
  sandbox: oneOf(['auto', 'required', 'off'], {
    default: 'auto',
    description: 'Where bubblewrap does not work, `auto` raises the risk of commands, and `required` refuses to start.',
  }),
  allow: Type.Array(Text, {
    default: [],
    description:
      'Commands that count as `safe` and keep write access, by their leading words, or whole after `regex:`. ' +
      'Allowing `npm test` allows whatever the workspace makes that run.',
  }),
  block: Type.Array(Text, { default: [], description: 'Commands that are always refused, written the same way.' }),
  mounts: Type.Array(Text, {
    default: [],
    description:
      'Further folders that commands may read, such as a toolchain. Secrets are hidden only at the top of each.',
  }),
  env: Type.Record(Type.String({ pattern: '^[A-Za-z_]\\w*$' }), Type.String(), {
    default: {},
    description: 'Variables that every command gets, and that any agent can therefore read.',
  }),
  python: Type.String({
    minLength: 1,
    default: 'python3',
    description: 'The interpreter: a name on the PATH, or a path.',
  }),
  memory_mb: count(
    2048,
    'The most memory of one process, and the size of `/tmp`. For a command that no person approved, it is also the ' +
      'most of all its processes and its `/tmp` together.',
    16,
  ),
  total_memory_mb: Type.Optional(
    Type.Integer({
      minimum: 16,
      description: "The most memory of all running commands together. If absent, half of the machine's.",
    }),
  ),
  write_mb: count(4096, 'The most that a command which no person approved may write to disk.'),
  safe_seconds: seconds(300, 'The longest `timeout` with which a command is still `safe`.'),
  cpu_seconds: count(600, 'The most CPU time of one process.'),
  processes: count(1024, 'The most processes and threads of one command.', 8),
  background_processes: count(8, 'The most background commands that one session may have running.'),
  total_background_processes: count(64, 'The most that all sessions on one replica may have.'),
  background_seconds: seconds(3600, 'How long a background command may run.'),
  output_bytes: count(1024 * 1024, 'How much of stdout, and of stderr, is kept: the start and the end.', 1024),
});
export type ShellSettings = Static<typeof ShellSettingsSchema>;
