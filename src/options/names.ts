/** A name without its letter case and punctuation. One service may write both `customer_id` and `customerId`. */
export const folded = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
