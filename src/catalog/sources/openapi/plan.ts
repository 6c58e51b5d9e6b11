// A plan is all that decides which request a call's arguments make. It is plain data, and a held call is bound to its digest.

export const STYLES = {
  path: ['simple', 'label', 'matrix'],
  query: ['form', 'spaceDelimited', 'pipeDelimited', 'deepObject'],
  header: ['simple'],
  cookie: ['form'],
} as const;
export type Location = keyof typeof STYLES;

export interface Style {
  /** Only Swagger has `tabDelimited`. */
  style: (typeof STYLES)[Location][number] | 'tabDelimited';
  explode: boolean;
  allowReserved: boolean;
  /** The only members that an object may have, if its schema lists them. */
  members: string[] | undefined;
}

export interface Parameter extends Style {
  name: string;
  in: Location;
  /** Its name among the tool's arguments. */
  argument: string;
  /** The whole value is written as JSON, and then sent as one text. */
  isJson: boolean;
  /** The document says that this part of the path may hold slashes. */
  takesSlashes: boolean;
}

/** A property of a form or of a multipart body. */
export interface Field {
  name: string;
  /** Its value is a path in the workspace, or a list of them. */
  isFile: boolean;
  type: string | undefined;
  /** Undefined if `type` decides how it is written. */
  style: Style | undefined;
}

export interface Body {
  kind: 'json' | 'form' | 'multipart' | 'text' | 'file';
  type: string;
  isRequired: boolean;
  /** Its properties, which are arguments. Undefined if the whole of it is the argument `body`. */
  names: string[] | undefined;
  /** The properties that are not offered, because they are read-only. */
  withheld: string[];
  fields: Field[];
}

export interface Plan {
  /** In capitals. */
  method: string;
  /** With `{name}` for each parameter, and perhaps a fixed query. */
  path: string;
  /** The address that `path` goes after. It has no query. */
  server: string;
  parameters: Parameter[];
  body: Body | undefined;
}

/** What the document says of an operation's answers. */
export interface Expected {
  accept: string;
  /** The headers that it describes, in lower case. */
  headers: string[];
  /** The redirects that it lists as answers. */
  redirects: number[];
}

export const isJsonType = (type: string): boolean => /^[^;]*[/+]json\s*(?:;|$)/i.test(type);

/** Many services ignore letter case, `_` and `-` in a name. PHP reads a dot or a space as `_`, and `a[b]` as part of `a`. */
export const folded = (name: string): string => name.toLowerCase().replace(/(?<=.)\[.*|[-_. ]/gs, '');

/** Whether two names lead to the same value, or one to a part of the other's. `page[size]` and `page[number]` do not. */
export function overlap(one: string, other: string): boolean {
  const [these = [], those = []] = [one, other].map((name) =>
    name
      .replaceAll(']', '')
      .split(/(?<=.)\[/)
      .map(folded),
  );
  return these.every((step, at) => step === (those[at] ?? step));
}
