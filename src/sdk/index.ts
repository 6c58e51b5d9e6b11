export { Type } from 'typebox';
export type { ContentBlock } from '../contract/content.ts';
export type { Risk } from '../contract/risk.ts';
export type { RunContext, ToolContext } from './context.ts';
export { defineTool, type Preview, type RunOutcome, type Tool } from './define-tool.ts';
export { defineWorkflow, type Workflow } from './define-workflow.ts';
export { ToolError } from './tool-error.ts';
