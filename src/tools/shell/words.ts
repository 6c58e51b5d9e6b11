import type { Assignment, Word, WordPart } from 'unbash';

/** One word of a command, and how far its text can be believed. */
export interface ShellWord {
  /** The word's text, with its quotes removed and its expansions left as written. */
  value: string;
  /** `glob` stands for names of files, `quoted` for one word that is computed, and `loose` for any number of them. */
  form: 'literal' | 'glob' | 'quoted' | 'loose';
}

const FORMS = ['literal', 'glob', 'quoted', 'loose'] as const;

export function argumentOf(word: Word | Assignment): ShellWord {
  if (word.type === 'Assignment') return { value: word.text, form: 'quoted' };
  const rank = (word.parts ?? []).reduce((worst, part) => Math.max(worst, FORMS.indexOf(formOf(part))), 0);
  // bash ends a word at a NUL that $'...' spells.
  return { value: word.value, form: word.value.includes('\0') ? 'loose' : (FORMS[rank] ?? 'loose') };
}

function formOf(part: WordPart): ShellWord['form'] {
  switch (part.type) {
    case 'Literal':
    case 'SingleQuoted':
    case 'AnsiCQuoted':
      return 'literal';
    case 'DoubleQuoted':
      return part.parts.every((inner) => inner.type === 'Literal')
        ? 'literal'
        : part.text.includes('@')
          ? 'loose'
          : 'quoted';
    case 'Glob':
      return 'glob';
    case 'BraceExpansion':
      return /[-$`]/.test(part.text) ? 'loose' : 'glob';
    case 'ProcessSubstitution':
      return 'quoted';
    default:
      return 'loose';
  }
}

export function isComputed({ form, value }: ShellWord): boolean {
  return form === 'quoted' || form === 'loose' || (form === 'glob' && value.startsWith('-') && !value.includes('='));
}
