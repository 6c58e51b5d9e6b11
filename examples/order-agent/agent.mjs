// MODEL=… node agent.mjs PROMPT
import OpenAI from 'openai';
import { createClient } from 'toolbooth/client';

const openai = new OpenAI();
const booth = createClient({ url: process.env.TOOLBOOTH_URL, key: process.env.TOOLBOOTH_AGENT_KEY });
const { tools } = await booth.schemas('openai', { view: 'hierarchical' });
const sessionId = crypto.randomUUID();
const messages = [{ role: 'user', content: process.argv[2] }];

for (let step = 0; step < 20; step++) {
  const reply = await openai.chat.completions.create({ model: process.env.MODEL, messages, tools });
  const turn = await booth.turn(reply, { sessionId, wait: Infinity });
  messages.push(reply.choices[0].message, ...turn.messages);
  for (const call of turn.calls) console.log(`${call.tool_name}: ${call.error_code ?? call.status}`);
  if (turn.calls.length === 0 || turn.ends_turn) break;
}
console.log(messages.at(-1).content);
