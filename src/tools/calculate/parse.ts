import type { ToolError } from '../../sdk/index.ts';
import type { Operator } from './arithmetic.ts';
import { MAX_NESTING_DEPTH } from './limits.ts';
import { COMMA_ADVICE, errorAt, type SourceRange, type MathToken, tokenize } from './tokenize.ts';
import type { Numeric } from './value.ts';

export type MathNode = SourceRange &
  (
    | { kind: 'number'; value: Numeric }
    | { kind: 'constant'; name: string }
    | { kind: 'sign'; negative: boolean; operand: MathNode }
    | { kind: 'operation'; operator: Operator; left: MathNode; right: MathNode }
    | { kind: 'call'; name: string; args: MathNode[] }
    | { kind: 'list'; items: MathNode[] }
  );

export function parse(expression: string): MathNode {
  return new Parser(expression).whole();
}

class Parser {
  readonly #tokens: MathToken[];
  readonly #end: MathToken;
  #index = 0;
  #depth = 0;

  constructor(expression: string) {
    this.#tokens = tokenize(expression);
    this.#end = { kind: 'end', text: '', start: expression.length, end: expression.length };
  }

  whole(): MathNode {
    const node = this.#sum();
    if (this.#peek().kind !== 'end') throw unexpectedAfterValue(this.#peek(), 'an operator');
    return node;
  }

  #sum(): MathNode {
    return this.#chain(['+', '-'], () => this.#product());
  }

  #product(): MathNode {
    return this.#chain(['*', '/', '//', '%'], () => this.#signed());
  }

  #chain(operators: readonly Operator[], operand: () => MathNode): MathNode {
    let left = operand();
    for (;;) {
      const operator = operators.find((text) => this.#accept(text));
      if (!operator) return left;
      const right = operand();
      left = { kind: 'operation', operator, left, right, start: left.start, end: right.end };
    }
  }

  // Every cycle in the grammar passes through here, so one counter bounds them all.
  #signed(): MathNode {
    const { start, text } = this.#peek();
    if (this.#depth > MAX_NESTING_DEPTH) {
      throw errorAt(start, `nested more than ${MAX_NESTING_DEPTH} deep; work out the inner parts separately`);
    }
    this.#depth += 1;
    let node: MathNode;
    if (this.#accept('-') || this.#accept('+')) {
      const operand = this.#signed();
      node = { kind: 'sign', negative: text === '-', operand, start, end: operand.end };
    } else {
      node = this.#power();
    }
    this.#depth -= 1;
    return node;
  }

  // `**` binds tighter than a sign on its left and looser than one on its right: `-2**-2` is `-(2**(-2))`.
  #power(): MathNode {
    const left = this.#atom();
    if (!this.#accept('**')) return left;
    const right = this.#signed();
    return { kind: 'operation', operator: '**', left, right, start: left.start, end: right.end };
  }

  #atom(): MathNode {
    const token = this.#peek();
    const { start, text } = token;
    this.#index += 1;
    if (token.kind === 'number') return { kind: 'number', value: token.value, start, end: token.end };
    if (token.kind === 'name') {
      const name = text.replace(/^math\./, '');
      if (!this.#accept('(')) return { kind: 'constant', name, start, end: token.end };
      const { items, end } = this.#itemsUntil(')');
      return { kind: 'call', name, args: items, start, end };
    }
    if (text === '(' || text === '[') {
      const { items, hasComma, end } = this.#itemsUntil(text === '(' ? ')' : ']');
      const [first] = items;
      return text === '(' && first && !hasComma ? { ...first, start, end } : { kind: 'list', items, start, end };
    }
    throw errorAt(start, `expected a number, a name or "(" but found ${describe(token)}`);
  }

  #itemsUntil(closer: string): { items: MathNode[]; hasComma: boolean; end: number } {
    const items: MathNode[] = [];
    let hasComma = false;
    while (this.#peek().text !== closer) {
      items.push(this.#sum());
      if (!this.#accept(',')) break;
      hasComma = true;
    }
    const last = this.#peek();
    if (!this.#accept(closer)) throw unexpectedAfterValue(last, `"${closer}"`);
    return { items, hasComma, end: last.end };
  }

  #peek(): MathToken {
    return this.#tokens[this.#index] ?? this.#end;
  }

  #accept(symbol: string): boolean {
    if (this.#peek().text !== symbol) return false;
    this.#index += 1;
    return true;
  }
}

function describe(token: MathToken): string {
  return token.kind === 'end' ? 'the end of the expression' : `"${token.text}"`;
}

function unexpectedAfterValue(token: MathToken, expected: string): ToolError {
  if (token.text === ',') return errorAt(token.start, `unexpected ","; ${COMMA_ADVICE}`);
  const unbalanced = token.kind === 'end' || token.text === ')' || token.text === ']';
  const advice = unbalanced ? 'check that the brackets match' : 'use * to multiply';
  return errorAt(token.start, `expected ${expected} but found ${describe(token)}; ${advice}`);
}
