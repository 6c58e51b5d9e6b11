const MACRO = String.raw`\b(?:_*[A-Z][A-Z\d]*_[A-Z\d_]+|[A-Z][A-Z\d]{2,})\b`;
const ARGUMENTS = String.raw`(?:\([^()\n]{0,200}\))?`;

/** Each place where a word in capitals can only be a macro that adds an attribute, with what must follow it there. */
const PLACES = [
  // class UI_EXPORT Button : public Widget {
  [String.raw`\b(?:class|struct|union) +`, String.raw`${ARGUMENTS}(?=\s+(?!final\b)\w+(?:\s+final)?\s*[:{])`],
  // UI_API int count(void);
  [
    String.raw`(?:^|[;{}>]|\b(?:static|inline|extern|virtual|friend))[ \t]{0,40}`,
    String.raw`(?=\s+(?:const +)?(?!const\b|volatile\b|operator\b)[A-Za-z_][\w:]*(?:<[^;(){}]{0,200}>)?[\s*&]+[A-Za-z_])`,
  ],
  // int UI_CALL count(void);
  [
    String.raw`(?:\b(?:void|int|long|short|char|bool|float|double|[a-z\d]+_t)|\w ?\*)[ \t]+`,
    String.raw`(?=\s+\w+\s*\()`,
  ],
  // int count() const UI_NOEXCEPT {
  [String.raw`\)(?: const)?\s{1,40}`, String.raw`(?=\s*\{)`],
  // Q_OBJECT or __BEGIN_DECLS, on a line of its own
  [
    String.raw`^[ \t]{0,40}`,
    String.raw`(?<=_OBJECT|_GADGET|(?:BEGIN|END)_\w*|_BEGIN|_END)(?=[ \t]*\r?\n(?!\s*[,})|]))`,
  ],
];

const ANNOTATION = new RegExp(
  // Comments, strings and directives come first, so that nothing inside one is taken.
  String.raw`//.*|/\*[^]*?(?:\*/|$(?![^]))|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|#(?:\\\r?\n|.)*|(?=${MACRO})(` +
    `${PLACES.map(([before, after]) => `(?<=${before})${MACRO}${after}`).join('|')})`,
  'gm',
);

export interface MacroAnnotation {
  name: string;
  at: number;
}

/**
 * A parser of C or C++ runs no preprocessor, and loses the definition that such a macro stands in. This gives the source
 * with spaces in their place, and where each was.
 */
export function withoutAnnotations(source: string): { text: string; removed: MacroAnnotation[] } {
  const removed: MacroAnnotation[] = [];
  const text = source.replace(ANNOTATION, (whole: string, macro: string | undefined, at: number) => {
    if (macro === undefined) return whole;
    removed.push({ name: macro.replace(/\(.*/, ''), at });
    return ' '.repeat(whole.length);
  });
  return { text, removed };
}
