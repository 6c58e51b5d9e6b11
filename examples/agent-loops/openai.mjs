// OpenAI's Chat Completions: MODEL=… node openai.mjs PROMPT
import OpenAI from 'openai';
import { createClient } from 'toolbooth/client';

const openai = new OpenAI();
const booth = createClient({ url: process.env.TOOLBOOTH_URL, key: process.env.TOOLBOOTH_AGENT_KEY });
const { tools } = await booth.schemas('openai');
const messages = [{ role: 'user', content: process.argv[2] }];

for (let step = 0; step < 10; step++) {
  const reply = await openai.chat.completions.create({ model: process.env.MODEL, messages, tools });
  const { message } = reply.choices[0];
  if (message.content) console.log(message.content);
  // The whole reply, since only that says whether it was cut off.
  const turn = await booth.turn(reply, { wait: Infinity });
  messages.push(message, ...turn.messages);
  if (turn.calls.length === 0 || turn.ends_turn) break;
}
