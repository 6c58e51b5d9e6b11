import type { ToolError } from '../../sdk/index.ts';
import type { Operator } from './arithmetic.ts';
import { MAX_NESTING_DEPTH } from './limits.ts';
import { COMMA_ADVICE, errorAt, type Span, type Token, tokenize } from './tokenize.ts';
import type { Value } from './value.ts';

export type Node = Span &
  (
    | { kind: 'number'; value: Value }
    | { kind: 'constant'; name: string }
    | { kind: 'sign'; negative: boolean; operand: Node }
    | { kind: 'operation'; operator: Operator; left: Node; right: Node }
    | { kind: 'call'; name: string; args: Node[] }
    | { kind: 'list'; items: Node[] }
  );

export function parse(expression: string): Node {
  return new Parser(expression).whole();
}

class Parser {
  readonly #tokens: Token[];
  readonly #end: Token;
  #index = 0;
  #depth = 0;

  constructor(expression: string) {
    this.#tokens = tokenize(expression);
    this.#end = { kind: 'end', text: '', start: expression.length, end: expression.length };
  }

  whole(): Node {
    const node = this.#sum();
    if (this.#peek().kind !== 'end') throw unexpectedAfterValue(this.#peek(), 'an operator');
    return node;
  }

  #sum(): Node {
    return this.#chain(['+', '-'], () => this.#product());
  }

  #product(): Node {
    return this.#chain(['*', '/', '//', '%'], () => this.#signed());
  }

  #chain(operators: readonly Operator[], operand: () => Node): Node {
    let left = operand();
    for (;;) {
      const operator = operators.find((text) => this.#accept(text));
      if (!operator) return left;
      const right = operand();
      left = { kind: 'operation', operator, left, right, start: left.start, end: right.end };
    }
  }

  // Every cycle in the grammar passes through here, so one counter bounds them all.
  #signed(): Node {
    const { start, text } = this.#peek();
    if (this.#depth > MAX_NESTING_DEPTH) {
      throw errorAt(start, `nested more than ${MAX_NESTING_DEPTH} deep; work out the inner parts separately`);
    }
    this.#depth += 1;
    let node: Node;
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
  #power(): Node {
    const left = this.#atom();
    if (!this.#accept('**')) return left;
    const right = this.#signed();
    return { kind: 'operation', operator: '**', left, right, start: left.start, end: right.end };
  }

  #atom(): Node {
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

  #itemsUntil(closer: string): { items: Node[]; hasComma: boolean; end: number } {
    const items: Node[] = [];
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

  #peek(): Token {
    return this.#tokens[this.#index] ?? this.#end;
  }

  #accept(symbol: string): boolean {
    if (this.#peek().text !== symbol) return false;
    this.#index += 1;
    return true;
  }
}

function describe(token: Token): string {
  return token.kind === 'end' ? 'the end of the expression' : `"${token.text}"`;
}

function unexpectedAfterValue(token: Token, expected: string): ToolError {
  if (token.text === ',') return errorAt(token.start, `unexpected ","; ${COMMA_ADVICE}`);
  const unbalanced = token.kind === 'end' || token.text === ')' || token.text === ']';
  const advice = unbalanced ? 'check that the brackets match' : 'use * to multiply';
  return errorAt(token.start, `expected ${expected} but found ${describe(token)}; ${advice}`);
}
