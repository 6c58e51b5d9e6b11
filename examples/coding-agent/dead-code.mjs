// Lists the functions in a server's workspace that nothing refers to: node dead-code.mjs [FOLDER]
const { TOOLBOOTH_URL = 'http://localhost:8082', TOOLBOOTH_KEY } = process.env;

async function call(name, args) {
  const response = await fetch(`${TOOLBOOTH_URL}/execute`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...(TOOLBOOTH_KEY && { authorization: `Bearer ${TOOLBOOTH_KEY}` }) },
    body: JSON.stringify({ name, arguments: args }),
  });
  const envelope = await response.json();
  if (!envelope.success) throw new Error(envelope.output ?? envelope.detail);
  return envelope;
}

const listed = await call('code_search', {
  path: process.argv[2] ?? '.',
  symbol_type: 'function',
  max_results: 10_000,
});
if (listed.metadata.truncated) console.error(listed.output.split('\n')[0]);

for (const { name, file, line } of listed.data) {
  const uses = await call('find_references', { symbol: name, max_results: 1 });
  if (uses.data.length === 0) console.log(`${file}:${line}: ${name}`);
}
