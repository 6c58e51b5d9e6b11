export interface Example {
  /** A bash script that does what a reader of the page would do. */
  script: string;
  /** For each mark that the script prints, what must have been printed since the one before. */
  expected: string[][];
  /** The files that the page shows, by name. */
  files: Record<string, string>;
}

export const MARK = '@@checked@@';

// A server goes to the background, in the place of the one before it, as it would go to another terminal.
// It has stopped when its output ends, which under `npm start` is later than npm's own exit.
// Whatever the page itself puts in the background ends with the script.
const PRELUDE = `
set -e
exec 2>&1
stop() { if [ -n "\${server:-}" ]; then kill "$server"; cat <&3 >/dev/null; fi; }
trap 'stop; kill $(jobs -p) 2>/dev/null || true' EXIT
serve() {
  stop
  exec 3< <(exec "$@" 2>&1)
  server=$!
  while read -r line <&3; do echo "$line"; case $line in *'listening on'*) return ;; esac; done
  return 1
}
`;

/**
 * Turns a page's fenced blocks into one script. A block whose first line is a comment with a file's name is that file.
 * In an `sh` block, `# → text` says what the commands before it print, and `…` stands for anything. A block that
 * cannot run in a test has `<!-- not run: why -->` above it.
 */
export function exampleOf(page: string): Example {
  const example: Example = { script: PRELUDE, expected: [], files: {} };
  for (const [, excuse, language, body] of page.matchAll(/(<!-- not run: .+ -->\n)?^```(\w*)\n([^]*?)^```$/gm)) {
    if (excuse || language === 'text' || language === 'mermaid') continue;
    const file = /^(?:#|\/\/) ([\w./-]+\.\w+)\n/.exec(body)?.[1];
    if (file !== undefined) {
      example.files[file] = body;
      example.script += `mkdir -p "$(dirname ${file})"\ncat > ${file} <<'END_OF_FILE'\n${body}END_OF_FILE\n`;
    } else if (language === 'sh') {
      example.script += body
        .replace(/^npm ci && /gm, '')
        .replace(/^((?:\w+=\S+ )*(?:npm start|toolbooth serve).*)(?<!&)$/gm, 'serve env $1')
        .replace(/(?:^# → .*\n)+/gm, (lines) => {
          example.expected.push(lines.split(/^# → /m).slice(1));
          return `echo ${MARK}\n`;
        });
    } else throw new Error(`This block is neither a file nor commands, so nothing checks it:\n${body}`);
  }
  return example;
}

export function patternOf(expected: string) {
  const parts = expected.trim().split('…');
  return new RegExp(parts.map((part) => part.trim().replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('[^]*'));
}
