import type { JsonObject } from '../contract/fields.ts';
import type { Risk } from '../contract/risk.ts';
import type { Tool } from './define-tool.ts';

export interface WorkflowStep {
  tool: string;
  /** Fixed values. */
  arguments?: JsonObject;
  /** For each argument, a CEL expression over the workflow's arguments and the earlier `outputKey`s. */
  inputMapping?: Readonly<Record<string, string>>;
  /** The name of this step's `data` in later expressions. It is null if the step was skipped. */
  outputKey?: string;
  /** A CEL condition. The step is skipped if it is false. */
  when?: string;
  /** Lets a tool that is not always safe be given data that an earlier step cut short. */
  acceptsTruncated?: boolean;
}

type Shared = 'name' | 'description' | 'category' | 'tags' | 'aliases' | 'examples' | 'documents' | 'version' | 'mcp';

/** A tool made of tools. Each step is a call of its own, with its caller's rights. */
export interface Workflow extends Pick<Tool, Shared> {
  /** `sequential` if absent. `pipeline` also offers each step the one before as `previous`. `parallel` gives a list. */
  mode?: 'sequential' | 'pipeline' | 'parallel';
  /** It takes no arguments if absent. */
  inputSchema?: object;
  steps: readonly WorkflowStep[];
  /** Its own risk, beside that of its steps. `safe` if absent. */
  risk?: Risk;
  endsTurn?: boolean;
}

/** Only checks the types. The server checks the rest when it starts. */
export function defineWorkflow(workflow: Workflow): Workflow {
  return workflow;
}
