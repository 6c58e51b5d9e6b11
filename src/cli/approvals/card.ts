import type { Approval } from '../../contract/approval.ts';
import type { ShownPreview } from '../../contract/preview.ts';
import { editsInWords, isCut, otherArguments } from '../../contract/review.ts';
import { ownerInWords } from '../../contract/voters.ts';
import { describeRequirement } from '../../policy/tally.ts';
import { field, linesOf, quoted, untabbed } from '../terminal/layout.ts';
import { bold, dim, type StyledLine, type StyledSpan, styled } from '../terminal/text.ts';
import { coloured, duration } from '../terminal/words.ts';
import { DIFF_STYLES, reviewSections } from './review.ts';

function previewLines({ text, kind, marks = [] }: ShownPreview): StyledLine[] {
  let offset = 0;
  return text
    .replace(/\n$/, '')
    .split('\n')
    .map((line) => {
      const [base, style] = [offset, kind === 'diff' ? DIFF_STYLES[line[0] ?? ''] : undefined];
      offset += line.length + 1;
      const spans: StyledSpan[] = [];
      let at = 0;
      for (const { start, end } of marks.filter((mark) => mark.end > base && mark.start < base + line.length)) {
        const from = Math.max(at, start - base);
        spans.push(
          styled(style, untabbed(line.slice(at, from))),
          styled('inverse', untabbed(line.slice(from, end - base))),
        );
        at = end - base;
      }
      return [...spans, styled(style, untabbed(line.slice(at)))];
    });
}

function* textSection(preview: ShownPreview, columns: number): Generator<StyledLine> {
  yield [dim('  Preview')];
  for (const line of previewLines(preview)) yield* quoted([line], columns);
}

/** A draft's changes, and then the preview's text. The text of a call that applies a draft only repeats the changes. */
export function previewSections(preview: ShownPreview, columns: number): Iterable<StyledLine>[] {
  const { draft } = preview;
  return [
    ...(draft ? reviewSections(draft, columns) : []),
    ...(draft?.message === undefined ? [textSection(preview, columns)] : []),
  ];
}

/** Says how to read the rest of a preview that was cut, where there is no key to press. */
export function cutNotice(approval: Approval): StyledLine[] {
  if (!isCut(approval) || approval.status !== 'pending') return [];
  return [
    [styled('yellow', 'Part of this preview is not shown. To read it whole:')],
    [`  toolbooth approvals show ${approval.id} --whole`],
  ];
}

/** Everything that a decision rests on, with nothing cut but what the server cut. The preview comes last, next to the question. */
export function cardOf(approval: Approval, columns: number): StyledLine[] {
  const { preview, revision, status } = approval;
  const row = (name: string, ...value: StyledLine): StyledLine[] => field(name, value, columns);
  const left = Date.parse(approval.expires_at) - Date.now();
  const risky = new Set(preview?.marks?.map(({ start, end }) => preview.text.slice(start, end)));
  const needs = approval.requirements.filter(({ quorum, approvers }) => quorum > 1 || approvers.length > 0);
  const owner = ownerInWords(approval);
  const hasMessage = preview?.draft?.message !== undefined;
  // The arguments are shown as JSON, so that a value cannot pass for a further argument.
  const args = Object.entries(otherArguments(approval)).map(([name, value]) => [
    styled('cyan', /^[\w-]+$/.test(name) ? name : JSON.stringify(name)),
    `: ${JSON.stringify(value)}`,
  ]);
  return [
    [styled('cyan', '● '), bold(approval.tool_name), '  ', coloured(approval.risk), dim(`  ${approval.id}`)],
    ...row('Asked by', approval.principal),
    ...(owner === null ? [] : row('Acts for', owner)),
    ...row('Why', approval.reason),
    ...(status === 'pending' ? row('Time left', duration(Math.max(0, left))) : row('Status', coloured(status))),
    ...(preview?.sandboxed === undefined
      ? []
      : row('Sandbox', preview.sandboxed ? styled('green', 'yes') : styled('red', "NO: it has the server's rights"))),
    // The risky parts are also named in words, for a terminal with no colour.
    ...[...risky].flatMap((part) => row('Risky', styled('red', part))),
    ...(approval.session_id === null ? [] : row('Session', approval.session_id)),
    ...(Object.keys(approval.attributes).length > 0 ? row('Attributes', JSON.stringify(approval.attributes)) : []),
    ...(approval.parent_id === null ? [] : row('Step of', approval.parent_id)),
    ...(revision > 1 ? row('Edited', styled('yellow', `this is revision ${revision}`)) : []),
    ...editsInWords(approval).flatMap((words) => row('Change', words)),
    ...(approval.escalated_seconds > 0 ? row('Escalated', `after ${duration(1000 * approval.escalated_seconds)}`) : []),
    ...needs.flatMap((each) => row('Needs', describeRequirement(each), dim(`, ${each.missing} missing`))),
    ...approval.votes
      .filter((vote) => vote.revision === revision)
      .flatMap(({ principal, decision, reason }) =>
        row('Vote', `${principal} ${decision === 'approve' ? 'approved' : 'denied'}`, reason ? `: ${reason}` : ''),
      ),
    ...(hasMessage && args.length === 0
      ? []
      : [[dim('  Arguments')], ...quoted(args.length > 0 ? args : [[dim('none')]], columns)]),
    ...(preview
      ? previewSections(preview, columns).flatMap((section) => [...section])
      : [[dim('  The tool')], ...quoted(linesOf(approval.description), columns)]),
  ];
}

export const NEEDS_MORE = 'Your approval is counted. The call runs once the others that it needs are given.';

/** Who decided it, or what else became of it. */
export function fateOf({ status, votes, revision }: Approval): string {
  const counting = votes.filter(
    (vote) => vote.revision === revision && (status !== 'denied' || vote.decision === 'deny'),
  );
  const names = counting.map(({ principal }) => principal).join(' and ');
  if (status === 'pending') return `${names || 'Someone'} edited it`;
  if (status === 'expired') return 'It expired';
  if (status === 'denied' && names === '') return 'Its key was revoked or expired';
  return status === 'cancelled' ? 'It was cancelled' : `${names || 'Someone'} ${status} it`;
}
