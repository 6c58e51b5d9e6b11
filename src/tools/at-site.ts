import { CallContext } from '../calls/run/context.ts';
import type { Site } from '../guards/sites.ts';
import type { ToolContext } from '../sdk/context.ts';
import { type Tool, ToolError } from '../sdk/index.ts';
import { changing } from './drafts/online.ts';

/**
 * Tools that work wherever their call does: in the server's workspace, in a key's own, or in a draft. `make` gives them for
 * one site, and is asked once for each. They are declared as those of `main` are.
 */
export function atTheirSites(main: Site, make: (site: Site) => Tool[]): Tool[] {
  const declared = make(main);
  const bySite = new WeakMap([[main, declared]]);
  return declared.map((tool, at): Tool => {
    function own(ctx: ToolContext): Tool {
      const { site } = CallContext.callOf(ctx).where;
      const tools = bySite.get(site) ?? make(site);
      bySite.set(site, tools);
      return tools[at] ?? tool;
    }
    const writes = tool.tags?.includes('write');
    const grows = writes && !tool.tags?.includes('delete');
    const sited: Tool = {
      ...tool,
      run(args, ctx): unknown {
        if (grows && CallContext.callOf(ctx).where.home?.draft?.room === 0)
          throw new ToolError(
            'The draft is full (drafts.size_mb). Delete files that you made, or apply or discard it.',
          );
        return writes ? changing(ctx, false, async () => own(ctx).run(args, ctx)) : own(ctx).run(args, ctx);
      },
    };
    if (typeof tool.risk === 'function')
      sited.risk = (args, ctx) => {
        const { risk = 'caution' } = own(ctx);
        return typeof risk === 'function' ? risk(args, ctx) : risk;
      };
    if (tool.preview) sited.preview = (args, ctx) => own(ctx).preview?.(args, ctx) ?? { text: '' };
    if (tool.present) sited.present = (data, args, ctx) => own(ctx).present?.(data, args, ctx) ?? '';
    return sited;
  });
}
