import type { JsonObject } from '../contract/fields.ts';
import type { Question } from '../policy/question.ts';
import type { ArgumentSchema, ReadArguments } from '../sdk/arguments.ts';

// What the pipeline uses of `tool_options`. They are made in `options/`, which loads only if there are any.

/** Whose a call is, as a `bind` sees that. */
type Whose = Pick<Question, 'principal' | 'sessionId' | 'attributes'>;

/** Fills the arguments that `tool_options` binds. */
export interface Binding {
  /** The tool's schema, which offers none of them. */
  schema: ArgumentSchema;
  /** Reads what a caller sent, which must not set them. `denial` says why there is nothing to fill one with. */
  read(given: unknown, whose: Whose, maxDepth: number, includeHidden: boolean): ReadArguments | { denial: string };
  /** Takes whole arguments apart, into the bound ones and the rest. */
  split(args: JsonObject, maxDepth: number): { set: [name: string, value: unknown][]; rest: unknown };
  /** Whether stored arguments are bound as they would be now. */
  holds(args: JsonObject, whose: Whose, maxDepth: number): boolean;
}

/** Hides what `tool_options` masks in a tool's results. */
export interface ResultMask {
  keepsMedia: boolean;
  begin(): Masking;
}

/** The masking of one call. It remembers the values of masked fields, and hides them in whatever it is given later. */
export interface Masking {
  readonly hasMasked: boolean;
  /** Takes and gives JSON text. */
  json(json: string): string;
  text(text: string): string;
  /** Remembers the values of the fields in `data`. If `presented` may give them without their names, that includes short ones. */
  learn(data: unknown, presented?: string): void;
}

/** What `tool_options` adds to a tool. */
export interface ToolOptions {
  readonly binding?: Binding | undefined;
  readonly mask?: ResultMask | undefined;
  /** The bound names that it has no argument for, and so is not confined by. */
  readonly unbound?: readonly string[];
  readonly whyWithdrawn?: string | undefined;
}
