import type { ToolContext } from '../../sdk/context.ts';
import { ToolError, Type } from '../../sdk/index.ts';
import type { ToolParts } from '../parts.ts';
import type { Model } from './client.ts';
import type { Completion } from './replies.ts';

/** What a tool needs of the model that does one kind of work. */
export interface ModelRole {
  declared: { available: true | string; target: string; timeoutSeconds: number };
  /** The `model` argument, which admits only the configured names. */
  field: Type.TOptional<Type.TUnsafe<string>>;
  model(asked?: string): Model;
}

export const Prompt = Type.String({ maxLength: 2000, description: 'What to look for, or how to answer.' });

export function roleOf({ models, limits, workspace }: ToolParts, role: 'text' | 'vision' | 'transcription'): ModelRole {
  const isApart = role === 'transcription' && models.transcription_url !== undefined;
  const [url, key] = isApart ? [models.transcription_url, models.transcription_api_key] : [models.url, models.api_key];
  const usual = models[role];
  const missing = [url === undefined && 'models.url', usual === undefined && `models.${role}`].filter(Boolean);
  const reason = `It needs ${missing.join(' and ')} in the configuration.`;
  const names = usual === undefined ? {} : { enum: [...new Set([usual, ...models.choices])] };
  return {
    declared: {
      available: missing.length === 0 || reason,
      target: JSON.stringify([workspace.root, url, usual]),
      timeoutSeconds: Math.min(models.timeout_seconds, limits.max_tool_seconds),
    },
    field: Type.Optional(
      Type.Unsafe<string>({ type: 'string', ...names, description: 'The first listed, if absent.' }),
    ),
    model(name = usual): Model {
      if (url === undefined || name === undefined) throw new ToolError(reason);
      return { name, url, key };
    },
  };
}

/** A reply's text. If it is cut, the call says so. */
export function take({ text, isCut }: Completion, { metadata }: ToolContext): string {
  if (isCut) Object.assign(metadata, { truncated: true, finish_reason: 'length' });
  return text;
}

export function withNotes(text: string, { metadata }: ToolContext, ...notes: (string | false)[]): string {
  const cut =
    metadata.finish_reason === 'length' && '[Truncated: the model reached its limit of tokens, so this is incomplete.]';
  return [text, cut, ...notes].filter(Boolean).join('\n\n');
}
