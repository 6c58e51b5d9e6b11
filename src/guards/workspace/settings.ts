import { type Static, Type } from 'typebox';
import { count, section } from '../../contract/settings.ts';

const MIB = 1024 * 1024;
const Text = Type.String({ minLength: 1 });

export const FileSettingsSchema = section({
  deny: Type.Array(Text, {
    default: [],
    description:
      'Globs for what no tool may read or change, added to [the usual places of secrets](workspace.md#secrets). One ' +
      'with no slash matches a name at any depth, and `!` makes an exception.',
  }),
  read_only: Type.Array(Text, {
    default: [],
    description:
      'Further files and folders that no tool may change, such as code that a module loads by a computed name.',
  }),
  shared: Type.Boolean({
    default: false,
    description:
      'Says that every replica mounts the same workspace, as over NFS. Otherwise the replicas of [one disk](deployment.md#workspaces) run all its calls.',
  }),
  extensions: Type.Optional(Type.Array(Text, { description: 'If given, only files that end so may be read.' })),
  lines: count(2000, 'How many lines `read_file` gives, unless the call sets `limit`.'),
  line_characters: count(2000, 'How much of one line `read_file` shows in `output`, unless the call sets `column`.'),
  read_characters: count(MIB, 'The most text that one `read_file` call gives.'),
  diff_bytes: count(4 * MIB, 'The largest existing file that a preview compares line by line.'),
  edit_bytes: count(
    8 * MIB,
    'The largest file that `edit_file` changes, or whose lines `write_file` keeps one by one.',
  ),
  list_entries: count(2000, 'The most entries that `list_directory` gives.'),
  tree_entries: count(100_000, 'The most entries that one call moves, copies or deletes.'),
  pdf_bytes: count(64 * MIB, 'The largest PDF that is read.'),
  pdf_pages: count(50, 'The most pages of a PDF that one call reads.'),
  index_file_bytes: count(MIB, 'The largest file that `code_search` and `find_references` parse.'),
  index_bytes: count(128 * MIB, 'About how much memory their cache of parsed files may take.'),
});
export type FileSettings = Static<typeof FileSettingsSchema>;
