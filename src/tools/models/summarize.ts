import { quote } from '../../base/text/cut.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';
import type { ToolParts } from '../parts.ts';
import { readSource, riskOfSource, type MediaFile, sourceField } from '../media/source.ts';
import { parsePdf, pdfLimit, textOfPages } from '../pdf/read.ts';
import type { ModelClient } from './client.ts';
import { Prompt, roleOf, withNotes } from './roles.ts';
import { summaryOf } from './summary.ts';

export function summarize(parts: ToolParts, client: ModelClient): Tool {
  const { models } = parts;
  const role = roleOf(parts, 'text');
  return defineTool({
    name: 'summarize',
    category: 'cognitive',
    description: `Have a language model summarise a text or JSON of up to ${models.text_bytes} bytes.`,
    ...role.declared,
    risk: 'safe',
    inputSchema: Type.Object({
      text: Type.Unsafe<unknown>({
        anyOf: [
          { type: 'string' },
          { type: 'object', additionalProperties: true },
          { type: 'array', items: {} },
          { type: 'number' },
          { type: 'boolean' },
        ],
        description: 'A string, or any JSON.',
      }),
      prompt: Type.Optional(Prompt),
    }),
    examples: [
      { arguments: { text: 'Flour rose by a tenth in May, and bread followed in June.', prompt: 'In five words.' } },
    ],
    async run({ text: given, prompt }, ctx) {
      const text = typeof given === 'string' ? given : JSON.stringify(given);
      if (text.trim() === '') throw new ToolError('text is empty, so there is nothing to summarise.');
      const model = role.model();
      return { summary: await summaryOf({ client, models }, model, { text, prompt }, ctx), model: model.name };
    },
    present: ({ summary }, _args, ctx) => withNotes(summary, ctx),
  });
}

export function summarizePdf(parts: ToolParts, client: ModelClient): Tool {
  const { models, files, network } = parts;
  const role = roleOf(parts, 'text');
  return defineTool({
    name: 'summarize_pdf',
    category: 'media',
    description: `Have a language model summarise a PDF, or its first ${files.pdf_pages} pages if it has more. It cannot read scans.`,
    ...role.declared,
    usualRisk: 'safe',
    risk: ({ path }) => riskOfSource(network, path),
    inputSchema: Type.Object({
      path: sourceField({ aliases: ['file_path'] }),
      max_pages: Type.Optional(Type.Integer({ minimum: 1, description: 'How many pages to read, from the first.' })),
      prompt: Type.Optional(Prompt),
      model: role.field,
    }),
    examples: [{ arguments: { path: 'report.pdf', prompt: 'List the figures.' } }],
    async run({ path, max_pages: last, prompt, model: asked }, ctx) {
      const model = role.model(asked);
      const load = (): Promise<MediaFile> => readSource(parts, path, pdfLimit(files), ctx);
      const pdf = await parsePdf(parts, load, { first: 1, last }, 'markdown', ctx.signal, ctx.principal.name);
      const pages = pdf.pages.filter(({ text }) => text !== '');
      if (pages.length === 0)
        throw new ToolError(
          `${quote(pdf.name)} gave no text to summarise.\n${textOfPages({ ...pdf, pages: pdf.pages.slice(0, 1) })}`.trim(),
        );
      const unread = pdf.pages.filter(({ text }) => text === '');
      if (unread.length > 0) ctx.metadata.unread_pages = unread.map(({ number }) => number);
      if (pdf.pages.length < pdf.pageCount) ctx.metadata.truncated = true;
      const text = textOfPages({ ...pdf, pages });
      return {
        summary: await summaryOf({ client, models }, model, { text, prompt }, ctx),
        model: model.name,
        page_count: pdf.pageCount,
        pages_processed: pdf.pages.length,
        source: pdf.name,
      };
    },
    present({ summary, page_count: count, pages_processed: read }, { max_pages: asked }, ctx): string {
      const { unread_pages: unread } = ctx.metadata;
      const limit = asked === read ? 'max_pages' : 'files.pdf_pages';
      return withNotes(
        summary,
        ctx,
        read < count &&
          `[Truncated: this covers the first ${read} of ${count} pages (${limit}). read_pdf gives the rest.]`,
        Array.isArray(unread) && `[Pages with no text, or with text that cannot be decoded: ${unread.join(', ')}.]`,
      );
    },
  });
}
