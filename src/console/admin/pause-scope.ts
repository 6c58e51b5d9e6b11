import type { PauseRequest } from '../../contract/access.ts';

/** `calls to refund by every caller` */
export function scopeOf({ tool_name: tool, principal }: PauseRequest): string {
  return tool || principal ? `calls to ${tool ?? 'every tool'} by ${principal ?? 'every caller'}` : 'all calls';
}

/** What lifting a pause does, given the others in force. A selector or an owner may cover calls that only the server could name. */
export function afterLifting(pause: PauseRequest, others: readonly PauseRequest[]): string {
  const covers = (other: PauseRequest): boolean =>
    (other.tool_name ?? pause.tool_name) === pause.tool_name &&
    (other.principal ?? pause.principal) === pause.principal;
  const wider = others.find(covers);
  if (wider !== undefined) return `Nothing will run yet, because another pause still stops ${scopeOf(wider)}.`;
  const rest = others.length > 0 ? ` Other pauses still stop ${others.map(scopeOf).join(', and ')}.` : '';
  return `This lets ${scopeOf(pause)} run again${rest && ' unless another pause covers them'}, starting with those that are waiting.${rest}`;
}
