import { defineTool, ToolError, Type } from 'toolbooth/tool';

/** One transaction for each call, on a connection from the application's own `pg` pool. */
const transaction = {
  async acquire(_args, { dependencies: { pool }, signal }) {
    const client = await pool.connect();
    // Closing the connection ends a query that is stuck, and the database rolls back.
    const close = () => client.end();
    // A broken connection fails the query under way, and must not end the process as well.
    client.on('error', ignore);
    try {
      await client.query('BEGIN');
    } catch (error) {
      client.release(true);
      throw error;
    }
    signal.addEventListener('abort', close);
    return { client, close };
  },
  async finalize({ client, close }, { status }, { signal }) {
    signal.removeEventListener('abort', close);
    if (status !== 'succeeded' || signal.aborted) {
      await client.query('ROLLBACK').catch(ignore);
      client.release(true);
      if (status === 'succeeded') throw new ToolError('It was stopped before it could commit. Nothing was moved.');
      return;
    }
    try {
      await client.query('COMMIT');
      client.off('error', ignore).release();
    } catch {
      client.release(true);
      throw new ToolError('The commit was not confirmed.', { outcome: 'unknown' });
    }
  },
};

function ignore() {}

export default defineTool({
  name: 'transfer',
  description: 'Move cents from one account to another.',
  risk: 'dangerous',
  timeoutSeconds: 10,
  inputSchema: Type.Object({ from: Type.String(), to: Type.String(), cents: Type.Integer({ minimum: 1 }) }),
  resource: transaction,
  async run({ from, to, cents }, { resource: { client } }) {
    for (const [account, change] of [
      [from, -cents],
      [to, cents],
    ]) {
      const sql = 'UPDATE accounts SET cents = cents + $2 WHERE name = $1 AND cents + $2 >= 0';
      const { rowCount } = await client.query(sql, [account, change]);
      if (rowCount === 0) throw new ToolError(`The account ${account} does not exist, or has too little.`);
    }
    return `Moved ${cents} cents.`;
  },
});
