import { barrierTo } from '../calls/admit/admission.ts';
import { describeStop } from '../calls/run/deadline.ts';
import { type Ending, failure, markAsMasked, storeEnding } from '../calls/ending.ts';
import { resumed } from '../calls/invocation.ts';
import { maskedBlocks } from '../calls/run/masked.ts';
import { orphanSeconds } from '../calls/run/claimer.ts';
import type { Pipeline } from '../calls/pipeline.ts';
import { notFound } from '../calls/store/read.ts';
import type { Replica } from '../calls/replica.ts';
import {
  endWorkflowIfOpen,
  forgetWakes,
  ITS_WORKFLOW,
  type Look,
  noteLookIfLatest,
  readSteps,
  readOpenWorkflow,
  type StepRow,
  type WorkflowRow,
} from '../calls/store/workflow.ts';
import { isOpen } from '../contract/call.ts';
import type { StepMaker } from './maker.ts';
import { alreadyDone, culpritOf, endedBy, mayHaveActed, nextOf, type ReadStep } from './progress.ts';

type Waiting = Pick<Look, 'againInSeconds' | 'orphanSeconds'>;
type NextMove = { ending: Ending } | { waiting: Waiting };

/** Advances workflows. It keeps nothing between two looks, and a look is safe to repeat, on any replica. */
export class Advancer {
  readonly #replica: Replica;
  readonly #pipeline: Pipeline;
  readonly #maker: StepMaker;

  constructor(replica: Replica, pipeline: Pipeline, maker: StepMaker) {
    this.#replica = replica;
    this.#pipeline = pipeline;
    this.#maker = maker;
  }

  async look(id: string): Promise<void> {
    const { db, wakeups } = this.#replica;
    for (;;) {
      // In this order, so that the count of looks is never newer than the steps.
      const row = await readOpenWorkflow(db, id);
      if (row === undefined) return forgetWakes(db, id);
      const steps = await readSteps(db, id);
      const open = steps.filter(({ status }) => isOpen(status));
      const move = await this.#judge(row, steps, open);
      if ('ending' in move) {
        await this.#end(row, steps, move.ending);
        continue;
      }
      const status = open.some((step) => step.status === 'pending') ? 'pending' : 'running';
      await noteLookIfLatest(db, row, { status, ...move.waiting });
      if (status !== row.status) wakeups.everywhere('ended');
      return;
    }
  }

  readonly #read: ReadStep = async ({ id }) =>
    (await this.#replica.reads.byId(id)) ?? Promise.reject(notFound('call', id));

  async #judge(row: WorkflowRow, steps: StepRow[], open: StepRow[]): Promise<NextMove> {
    const { access, runtimes, limits, settings } = this.#replica;
    const { catalog, keyring, plans } = runtimes.current;
    const read = this.#read;
    const { cancel_requested_by: by, credential, context } = row;
    const culprit = culpritOf(steps);
    if (open.length > 0 && (by !== null || culprit !== undefined)) {
      for (const step of open) await this.#pipeline.stop(step.id, by ?? ITS_WORKFLOW);
      return { waiting: {} };
    }
    if (culprit !== undefined && (by === null || culprit.status !== 'cancelled'))
      return { ending: await endedBy(culprit, steps, read) };

    const tool = catalog.findSame(row.tool_name, row.tool_fingerprint);
    const plan = tool && plans.get(tool);
    const next = plan && !culprit ? await nextOf(plan, row.args, steps, read, 2 * limits.data_bytes) : undefined;
    if (next?.ending !== undefined && open.length === 0) return next;
    if (by !== null)
      return {
        ending: { ...failure('cancelled', describeStop({ cause: 'cancel', by }) + alreadyDone(steps)), actor: by },
      };

    if (access.isStale) await access.refresh();
    // Each step is admitted by itself. This checks the workflow's own tool, key and pauses, which can end it or keep it waiting.
    const barrier = barrierTo(
      this.#replica,
      { credential, principal: context.principal },
      { name: row.tool_name, fingerprint: row.tool_fingerprint },
      row.lineage,
    );
    if (barrier?.stop === 'paused' && (open.length === 0 || plan?.mode === 'parallel'))
      return { waiting: { againInSeconds: settings.poll_seconds } };
    if (barrier !== undefined && open.length === 0) {
      // Another replica may have its definition and its key.
      const grace = barrier.stop === 'absent' ? orphanSeconds(this.#replica) : 0;
      if (row.is_orphaned || grace === 0) return { ending: withDone(barrier.ending, steps) };
      return { waiting: { againInSeconds: settings.poll_seconds, orphanSeconds: grace } };
    }
    if (barrier !== undefined || next === undefined || next.ending !== undefined || next.due.length === 0)
      // With no open step to wake it, as when a reload has just brought its definition back, it needs a time.
      return { waiting: open.length === 0 ? { againInSeconds: settings.poll_seconds } : {} };

    const onRefused = async ({ message }: Error): Promise<void> => {
      if (open.length === 0) await this.#end(row, steps, withDone(failure('tool_error', message), steps));
    };
    const caller = { credential, principal: keyring.rightsOf(credential, context.principal) ?? context.principal };
    for (const due of next.due) this.#maker.make(caller, row, due, onRefused);
    // Creating a step wakes the workflow. The time limit is in case the step is never created.
    return { waiting: { againInSeconds: settings.poll_seconds } };
  }

  async #end(row: WorkflowRow, steps: readonly StepRow[], ending: Ending): Promise<void> {
    const { db, runtimes, wakeups } = this.#replica;
    if (ending.code !== null && (await mayHaveActed(steps, this.#read))) ending.outcome.may_have_acted = true;
    // The wait for a person is no run time. Steps that ran side by side may add up to more than the time that has passed.
    const ranMs = steps.reduce((sum, step) => sum + (step.duration_ms ?? 0), 0);
    ending.outcome.execution_time_ms = Math.round(1000 * Math.min(row.elapsed_ms, ranMs)) / 1000;
    const stored = storeEnding(this.#bounded(ending, row), runtimes.current.redactor);
    if (await endWorkflowIfOpen(db, row.id, steps.length, stored)) wakeups.everywhere('ended');
  }

  /** Gives a workflow's ending the limits and the scrubbing of any other result. */
  #bounded(ending: Ending, row: WorkflowRow): Ending {
    const runtime = this.#replica.runtimes.current;
    const [{ outcome }, call] = [ending, resumed(this.#replica, runtime, row)];
    // If its definition has changed, it fails with the words of a step, which its mask must still cover.
    const tool = runtime.catalog.all.find(row.tool_name);
    const masking = call?.masking ?? tool?.mask?.begin();
    if (tool && masking) {
      // A step's text was made of its unmasked data.
      const { data } = outcome;
      outcome.data = JSON.parse(masking.json(JSON.stringify(data)));
      masking.learn(data, outcome.output);
      outcome.content &&= [
        ...outcome.content.slice(0, 1),
        ...maskedBlocks({ masking, tool }, outcome.content.slice(1)),
      ];
      outcome.output = masking.text(outcome.output);
      if (masking.hasMasked) markAsMasked(ending);
    }
    outcome.output = (call ?? runtime).scrubber.text(outcome.output);
    outcome.error &&= outcome.output;
    outcome.content &&= [{ type: 'text', text: outcome.output }, ...outcome.content.slice(1)];
    if (call === undefined) return ending;
    outcome.ends_turn ||= ending.code === null && call.tool.definition.endsTurn === true;
    return call.fit(ending);
  }
}

function withDone(ending: Ending, steps: readonly StepRow[]): Ending {
  const error = ending.outcome.output + alreadyDone(steps);
  return { ...ending, outcome: { ...ending.outcome, output: error, error } };
}
