const LARGEST_PAGE = 1000;

export interface ListPage<Item> {
  items: Item[];
  next: string | null;
}

/** Up to `limit` items, from as many pages as that takes. */
export async function gather<Item>(
  { limit, after }: { limit: number; after?: string | undefined },
  read: (range: { limit: number; after: string | undefined }) => Promise<ListPage<Item>>,
): Promise<ListPage<Item>> {
  const all: ListPage<Item> = { items: [], next: null };
  do {
    const page = await read({ limit: Math.min(LARGEST_PAGE, limit - all.items.length), after: all.next ?? after });
    all.items.push(...page.items);
    all.next = page.next;
  } while (all.next !== null && all.items.length < limit);
  return all;
}
