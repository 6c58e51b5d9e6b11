import { barrierTo } from '../calls/admit/admission.ts';
import { describeStop } from '../calls/run/deadline.ts';
import { type Ending, failure, storeEnding } from '../calls/ending.ts';
import { Invocation } from '../calls/invocation.ts';
import { orphanSeconds } from '../calls/run/claimer.ts';
import type { Pipeline } from '../calls/pipeline.ts';
import { notFound } from '../calls/store/read.ts';
import type { Services } from '../calls/services.ts';
import {
  endWorkflowIfOpen,
  type Flow,
  ITS_WORKFLOW,
  type Look,
  noteLookIfLatest,
  readSteps,
  readWorkflow,
  type StepRow,
  type WorkflowRow,
} from '../calls/store/workflow.ts';
import type { CatalogTool } from '../catalog/entry.ts';
import { isOpen } from '../contract/call.ts';
import type { StepMaker } from './maker.ts';
import type { Plan } from './plan.ts';
import { alreadyDone, culpritOf, endedBy, nextOf, type ReadStep } from './progress.ts';

type Waiting = Pick<Look, 'againInSeconds' | 'orphanSeconds'>;
type Verdict = { ending: Ending } | { waiting: Waiting };

/** Moves a workflow on. It keeps nothing between two looks, and a look is safe to repeat, on any replica. */
export class Follower {
  readonly #services: Services;
  readonly #pipeline: Pipeline;
  readonly #maker: StepMaker;
  readonly #plans: ReadonlyMap<CatalogTool, Plan>;

  constructor(services: Services, pipeline: Pipeline, maker: StepMaker, plans: ReadonlyMap<CatalogTool, Plan>) {
    this.#services = services;
    this.#pipeline = pipeline;
    this.#maker = maker;
    this.#plans = plans;
  }

  async look(id: string): Promise<void> {
    const { db } = this.#services;
    for (;;) {
      // In this order, so that the count of looks is never newer than the steps.
      const row = await readWorkflow(db, id);
      const steps = await readSteps(db, id);
      const open = steps.filter(({ status }) => isOpen(status));
      if (!row?.flow) return noteLookIfLatest(db, { id, looks: undefined, status: 'running', steps });
      const verdict = await this.#judge(row, row.flow, steps, open);
      if ('ending' in verdict) {
        await this.#end(row, steps, verdict.ending);
        continue;
      }
      const status = open.some((step) => step.status === 'pending') ? 'pending' : 'running';
      await noteLookIfLatest(db, { id, looks: row.looks, status, steps, ...verdict.waiting });
      if (status !== row.status) this.#pipeline.announce('ended');
      return;
    }
  }

  async #judge(row: WorkflowRow, flow: Flow, steps: StepRow[], open: StepRow[]): Promise<Verdict> {
    const { access, catalog, keyring, limits, settings, readCall } = this.#services;
    const read: ReadStep = async ({ id }) => (await readCall(id)) ?? Promise.reject(notFound('call', id));
    const { cancel_requested_by: by, credential } = row;
    const culprit = culpritOf(steps);
    if (open.length > 0 && (by !== null || culprit !== undefined)) {
      for (const step of open) await this.#pipeline.stop(step.id, by ?? ITS_WORKFLOW);
      return { waiting: {} };
    }
    if (culprit !== undefined && (by === null || culprit.status !== 'cancelled'))
      return { ending: await endedBy(culprit, steps, read) };

    const tool = catalog.all.find(row.tool_name);
    const plan = tool?.fingerprint === row.tool_fingerprint ? this.#plans.get(tool) : undefined;
    const next = plan && !culprit ? await nextOf(plan, row.args, steps, read, 2 * limits.data_bytes) : undefined;
    if (next?.ending !== undefined && open.length === 0) return next;
    if (by !== null)
      return {
        ending: { ...failure('cancelled', describeStop({ cause: 'cancel', by }) + alreadyDone(steps)), actor: by },
      };

    if (access.isStale) await access.refresh();
    // Each step is admitted by itself. This is the workflow's own standing, which ends it or keeps it waiting.
    const barrier = barrierTo(
      this.#services,
      { credential, principal: flow.principal },
      { name: row.tool_name, fingerprint: row.tool_fingerprint },
      row.lineage,
    );
    if (barrier?.stop === 'paused' && (open.length === 0 || plan?.mode === 'parallel'))
      return { waiting: { againInSeconds: settings.poll_seconds } };
    if (barrier !== undefined && open.length === 0) {
      // Another replica may have its definition and its key.
      const grace = barrier.stop === 'absent' ? orphanSeconds(this.#services) : 0;
      if (row.is_orphaned || grace === 0) return { ending: withDone(barrier.ending, steps) };
      return { waiting: { againInSeconds: settings.poll_seconds, orphanSeconds: grace } };
    }
    if (barrier !== undefined || next === undefined || next.ending !== undefined || next.due.length === 0)
      return { waiting: {} };

    const onRefused = async ({ message }: Error): Promise<void> => {
      if (open.length === 0) await this.#end(row, steps, withDone(failure('tool_error', message), steps));
    };
    const caller = { credential, principal: keyring.rightsOf(credential, flow.principal) ?? flow.principal };
    for (const due of next.due) this.#maker.make(caller, row, due, onRefused);
    // The step's own row makes it due. This is in case that row never comes.
    return { waiting: { againInSeconds: settings.poll_seconds } };
  }

  async #end(row: WorkflowRow, steps: readonly StepRow[], ending: Ending): Promise<void> {
    const { db, redactor } = this.#services;
    const stored = storeEnding(this.#bounded(ending, row), redactor);
    if (await endWorkflowIfOpen(db, row.id, steps.length, stored)) this.#pipeline.announce('ended');
  }

  /** With the limits and the scrubbing of any other result. */
  #bounded(ending: Ending, row: WorkflowRow): Ending {
    const { catalog } = this.#services;
    const [{ outcome }, tool] = [ending, catalog.all.find(row.tool_name)];
    outcome.execution_time_ms = row.elapsed_ms;
    if (tool?.fingerprint !== row.tool_fingerprint || !row.flow) return ending;
    const { id, args, session_id: sessionId, attributes } = row;
    const call = new Invocation(this.#services, {
      id,
      tool,
      args,
      caller: { credential: row.credential, principal: row.flow.principal },
      sessionId,
      attributes,
    });
    outcome.output = call.scrubber.text(outcome.output);
    outcome.error &&= outcome.output;
    outcome.content &&= [{ type: 'text', text: outcome.output }, ...outcome.content.slice(1)];
    outcome.ends_turn ||= ending.code === null && tool.definition.endsTurn === true;
    return call.fit(ending);
  }
}

function withDone(ending: Ending, steps: readonly StepRow[]): Ending {
  const error = ending.outcome.output + alreadyDone(steps);
  return { ...ending, outcome: { ...ending.outcome, output: error, error } };
}
