/** A decimal that is not negative, as JSON or a price list writes it. */
const DECIMAL = /^(\d{1,40})(?:\.(\d{1,40}))?(?:e([+-]?\d{1,2}))?$/i;
/** With the bounds above, every such decimal is a whole number of units. */
const PLACES = 140;

export const isDecimal = (text: string): boolean => DECIMAL.test(text);

/** A decimal as a whole number of very small units, so that sums and comparisons are exact. */
export function unitsOf(decimal: string): bigint {
  const [whole = '', exponent = '0'] = decimal.split(/e/i);
  const [units = '', fraction = ''] = whole.split('.');
  return BigInt(units + fraction) * 10n ** BigInt(PLACES + Number(exponent) - fraction.length);
}

/** The shortest text for a number of units that is not negative. */
export function decimalOf(units: bigint): string {
  const digits = String(units).padStart(PLACES + 1, '0');
  return `${digits.slice(0, -PLACES)}.${digits.slice(-PLACES)}`.replace(/\.?0*$/, '');
}
