import { forEachChild, parse, type SyntaxNode } from 'unbash';

/** A longer line is not parsed again, since the parser's time can grow with the square of its length. */
const MAX_CHARACTERS = 4000;

/** Whether a part of this line can fail while bash still exits with 0, as the tests can in `npm test | tail`. */
export function mayHideFailure(line: string): boolean {
  try {
    return line.length > MAX_CHARACTERS || hides(parse(line));
  } catch {
    // The line is nested deeply enough to overflow the call stack.
    return true;
  }
}

function hides(node: SyntaxNode): boolean {
  let isHidden = dropsCode(node);
  forEachChild(node, (child) => void (isHidden ||= hides(child)));
  return isHidden;
}

/** Whether this piece of syntax goes on after a failure of one of its parts, or turns that into a success. */
function dropsCode(node: SyntaxNode): boolean {
  switch (node.type) {
    case 'Script':
    case 'CompoundList':
    case 'Pipeline':
      return node.commands.length > 1;
    case 'AndOr':
      return node.operators.includes('||');
    case 'Statement':
      return node.background === true;
    case 'Negation':
    case 'If':
    case 'For':
    case 'ArithmeticFor':
    case 'While':
    case 'Coproc':
    case 'CommandExpansion':
    case 'ProcessSubstitution':
      return true;
    default:
      return false;
  }
}
