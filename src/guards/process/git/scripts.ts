/** A script of the server's own, for a sandbox that sees one folder. */
export interface GitJob {
  script: string;
  args: readonly string[];
  /** The folder that it may read, and starts in. */
  folder: string;
  /** What it reads on descriptor 3. */
  input: string;
  idLength: number;
  onStdout?: (bytes: Buffer) => void;
  /** A folder of the server's own, which it sees as `OUTPUT` and may write to. */
  output?: string;
}

/** Throws if the script fails. */
export type RunGitJob = (job: GitJob) => Promise<void>;

export const OUTPUT = '/run/output';

/**
 * git works in a new, empty repository that borrows the objects. So it reads none of the real one's settings, which
 * could start programs, and none of its replacements, which could hide a commit.
 */
const START = `set -euo pipefail
export GIT_DIR=/tmp/git
git init --quiet --bare --template=
ids_of() { git show-index < "$1.idx" | cut -d ' ' -f 2; }
`;

/**
 * Takes loose ids as input, and packs and indexes as arguments. It prints records that end in NUL: first the id of each
 * blob among those, then what each commit among those changed, and then the entries of the indexes.
 */
export const SURVEY = `${START}
export GIT_OBJECT_DIRECTORY=$PWD/objects
if [ -f shallow ]; then cp shallow /tmp/git; fi
{ cat <&3; for each; do if [[ $each = objects/* ]]; then ids_of "$each"; fi; done; } |
  git cat-file --buffer --batch-check='%(objectname) %(objecttype)' |
  sed -n -e '/ commit$/{s/ .*//;w /tmp/commits' -e 'd;}' -e '/ tree$/d;/ tag$/d;s/ .*//p' | tr '\\n' '\\0'
git -c core.deltaBaseCacheLimit=256m diff-tree --stdin -r -c --root --raw --no-abbrev --no-renames --no-commit-id -z < /tmp/commits
for each; do
  if [[ $each = objects/* ]]; then continue; fi
  ln -sf "$PWD/\${each%index}"sharedindex.* /tmp/git
  GIT_INDEX_FILE=$PWD/$each git ls-files --stage -z
done`;

/** Prints the folder that it is given if the work tree ignores it. */
export const IGNORES = `${START}
git --work-tree=. -c core.excludesFile=.git/info/exclude check-ignore --no-index -- "./$1" || [ $? = 1 ]`;

/** Prints the objects whose ids it is given. */
export const PRINT = `${START}
GIT_OBJECT_DIRECTORY=$PWD/objects git cat-file --batch <&3`;

/**
 * Writes one pack. Given a pack's name, that is all of it but the ids in the input, and otherwise just those ids. git
 * reuses a delta only if its base is in the new pack too, so nothing of a withheld object comes along.
 */
export const COPY = `${START}
ln -s "$PWD" /tmp/store
mkdir ${OUTPUT}/pack
cat <&3 > /tmp/ids
if [ $# = 0 ]; then cat /tmp/ids; else ids_of "pack/$1" | { grep -vxFf /tmp/ids || [ $? = 1 ]; }; fi |
  GIT_OBJECT_DIRECTORY=${OUTPUT} GIT_ALTERNATE_OBJECT_DIRECTORIES=/tmp/store \\
  git pack-objects --quiet --non-empty --window=0 --compression=1 --delta-base-offset ${OUTPUT}/pack/copy`;
