import type { Node } from 'web-tree-sitter';

/** Calls that give back a function, as frameworks and the standard libraries name them. */
const MAKES_FUNCTION =
  /^(?:forwardRef|memo|lazy|observer|useCallback|define(?:Async)?Component|debounce|throttle|memoize|curry|bind|promisify)$/;
/** These do so only when they stand alone: `connect(state)(View)` does, and `database.connect()` does not. */
const WRAPS_FUNCTION = /^(?:connect|dynamic|cache|once|with[A-Z]\w*|createAsyncThunk|createSelector|asyncHandler)$/;
const PYTHON_MAKES_FUNCTION = /^(?:partial|partialmethod|lru_cache|wraps|staticmethod|classmethod)$/;
/** Python's calls that give back a type. */
const MAKES_CLASS =
  /^(?:NewType|TypeVar|ParamSpec|TypeAliasType|TypedDict|NamedTuple|namedtuple|make_dataclass|(?:Int|Str)?Enum)$/;
const IMPORTS = /^(?:await\s+|_\w+\(\s*)*(?:require|import)\s*\(/;

const FUNCTIONS = new Set([
  'arrow_function',
  'function_expression',
  'generator_function',
  'function_type',
  'lambda',
  'func_literal',
]);
/** These only pass on the expression that comes first in them. */
const WRAPPERS = new Set(['parenthesized_expression', 'as_expression', 'satisfies_expression', 'non_null_expression']);

/** What a name is, going by the value that it is given. */
export function kindOfValue(name: string, given: Node, source: string): 'function' | 'class' | 'variable' | 'import' {
  let value = given;
  for (let inner = innerOf(value); inner; inner = innerOf(value)) value = inner;
  const { type, startIndex } = value;
  if (FUNCTIONS.has(type)) return 'function';
  if (
    type === 'class' ||
    /\bTypeAlias["']?\s*=\s*$/.test(source.slice(Math.max(given.startIndex - 20, 0), given.startIndex))
  )
    return 'class';
  const start = source.slice(startIndex, startIndex + 60);
  if (IMPORTS.test(start)) return 'import';
  // The grammar takes a tagged template with a type argument for a comparison.
  if (/^styled[.(]/.test(start)) return 'function';
  if (type !== 'call_expression' && type !== 'call') return 'variable';
  const callee = calleeOf(value);
  const last = callee.at(-1) ?? '';
  if (MAKES_FUNCTION.test(last) || (callee.length === 1 && WRAPS_FUNCTION.test(last))) return 'function';
  if (type === 'call')
    return MAKES_CLASS.test(last) ? 'class' : PYTHON_MAKES_FUNCTION.test(last) ? 'function' : 'variable';
  // A name in the style of a component, for a function that something else has wrapped.
  const first = value.childForFieldName('arguments')?.firstNamedChild;
  const isComponent = /^[A-Z].*[a-z]/.test(name) && callee.length === 1 && FUNCTIONS.has(first?.type ?? '');
  return isComponent ? 'function' : 'variable';
}

function innerOf(node: Node): Node | null {
  const { type } = node;
  if (type === 'assignment_expression' || type === 'assignment') return node.childForFieldName('right');
  return WRAPPERS.has(type) ? node.firstNamedChild : null;
}

/** `React.memo(View)` gives React and memo. */
function calleeOf(call: Node): string[] {
  const names: string[] = [];
  for (let node: Node | null = call; node; node = node.firstNamedChild) {
    const { type } = node;
    if (type === 'identifier') names.push(node.text);
    else if (type === 'member_expression' || type === 'attribute') names.push(node.lastNamedChild?.text ?? '');
    else if (!/^(?:call|instantiation_expression)/.test(type)) return ['', ...names.reverse()];
  }
  return names.reverse();
}

/** The names that a pattern such as `{ a, b: [c] }`, or a declarator of C such as `*(*handlers[4])(int)`, brings in. */
export function namesIn(node: Node, isTypedef: boolean): Node[] {
  const { type } = node;
  if (!/pattern(?:_list)?$|declarator$/.test(type) || type === 'shorthand_property_identifier_pattern') return [node];
  const only = node.childForFieldName(
    type === 'pair_pattern' ? 'value' : type.endsWith('declarator') ? 'declarator' : 'left',
  );
  // That is a prototype, which has a pattern of its own.
  if (type === 'function_declarator' && !isTypedef && only?.type !== 'parenthesized_declarator') return [];
  return (only ? [only] : node.namedChildren)
    .filter((each) => /identifier|pattern|declarator|primitive_type/.test(each.type))
    .flatMap((each) => namesIn(each, isTypedef));
}

/** The body of `(function () { ... })()`, or of a module for UMD or AMD, is the top level of an older script. */
export function wrapsModule(node: Node): boolean {
  let call = node.parent;
  while (call && /^(?:parenthesized_expression|member_expression|arguments)$/.test(call.type)) call = call.parent;
  if (call?.type !== 'call_expression') return false;
  const callee = call.firstNamedChild;
  const runs = callee?.type === 'member_expression' ? callee.firstNamedChild : callee;
  return (
    runs?.type === 'parenthesized_expression' ||
    runs?.type === 'function_expression' ||
    (callee?.type === 'identifier' && callee.text === 'define')
  );
}
