import type { Approval } from '../../contract/approval.ts';
import type { JsonObject } from '../../contract/fields.ts';
import { child } from '../../base/values.ts';
import { head } from '../../base/text/cut.ts';
import { parseJson } from '../../base/text/json.ts';
import { visible } from '../../contract/visible.ts';
import { plainText } from './message.ts';

const [MAX_FIELDS, FIELD_CHARACTERS] = [50, 3000];

/** Each argument that a text box can hold exactly. The others keep their values. */
function fieldsOf({ arguments: args }: Approval): { block: string; name: string; text: string }[] {
  return Object.entries(args)
    .map(([name, value], at) => ({
      block: `argument-${at}`,
      name,
      text: typeof value === 'string' ? value : JSON.stringify(value),
    }))
    .filter(({ text }) => text.length <= FIELD_CHARACTERS && visible(text) === text)
    .slice(0, MAX_FIELDS);
}

function input(block: string, label: string, text = ''): object {
  const element = {
    type: 'plain_text_input',
    action_id: 'value',
    multiline: text.length > 80 || text.includes('\n'),
    ...(text && { initial_value: text }),
  };
  return {
    type: 'input',
    block_id: block,
    optional: true,
    label: plainText(head(visible(label), 200) || '""'),
    element,
  };
}

/** A modal. `ticket` comes back with its submission. */
export function formFor(choice: 'edit' | 'explain', approval: Approval, ticket: string): object {
  const fields = choice === 'edit' ? fieldsOf(approval).map(({ block, name, text }) => input(block, name, text)) : [];
  return {
    type: 'modal',
    callback_id: choice,
    private_metadata: ticket,
    title: plainText(choice === 'edit' ? 'Edit and approve' : 'Deny'),
    submit: plainText(choice === 'edit' ? 'Approve' : 'Deny'),
    blocks: [...fields, input('reason', 'Reason')],
  };
}

/** What was typed into one block of a submitted form. */
export function typedInto(view: unknown, block: string): string {
  const value = ['state', 'values', block, 'value', 'value'].reduce(child, view);
  return typeof value === 'string' ? value : '';
}

/** An emptied box leaves its argument out. */
export function editedArguments(approval: Approval, view: unknown): JsonObject {
  const args = new Map(Object.entries(approval.arguments));
  for (const { block, name, text } of fieldsOf(approval)) {
    const typed = typedInto(view, block);
    if (typed.trim() === text.trim()) continue;
    if (typed === '') args.delete(name);
    else args.set(name, typeof args.get(name) === 'string' ? typed : asJson(typed));
  }
  return Object.fromEntries(args);
}

/** What is not JSON stays text, for the tool's schema to accept or explain. */
function asJson(typed: string): unknown {
  try {
    return parseJson(typed, 32);
  } catch {
    return typed;
  }
}
