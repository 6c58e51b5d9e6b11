import type { AttributeFilter } from '../contract/fields.ts';
import { type Queryable, theRow } from './database.ts';

const TERMS = 'SELECT attribute_terms(readable_json($1))::text[] AS terms';

/** The terms under which the indexes keep these attributes. The database makes them, as it does for what it stores. */
export async function attributeTerms(db: Queryable, attributes: AttributeFilter = {}): Promise<string[]> {
  if (Object.keys(attributes).length === 0) return [];
  return theRow(await db.query<{ terms: string[] }>(TERMS, [JSON.stringify(attributes)])).terms;
}
