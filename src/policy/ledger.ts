import { decimalOf, unitsOf } from '../base/text/decimal.ts';
import type { Budget, Charge, Standing } from './budgets.ts';

interface Window {
  spent: bigint;
  charges: { at: number; cost: string }[];
  /** The charges before this one have left the window. */
  first: number;
}

/** Budgets' accounts in memory, for trying a policy on past calls. Times are in milliseconds, and must not go back. */
export class Ledger {
  readonly #accounts = new Map<Budget, Map<string, Window>>();

  standing(charge: Charge, now: number): Standing {
    const { budget, cost } = charge;
    const { spent, charges, first } = this.#windowOf(charge, now);
    const fits = unitsOf(cost) === 0n || spent + unitsOf(cost) <= unitsOf(budget.max);
    const waitSeconds = budget.per_seconds - (now - (charges[first]?.at ?? now)) / 1000;
    return { ...charge, spent: decimalOf(spent), waitSeconds: fits ? null : waitSeconds };
  }

  charge(charge: Charge, now: number): void {
    const window = this.#windowOf(charge, now);
    window.charges.push({ at: now, cost: charge.cost });
    window.spent += unitsOf(charge.cost);
  }

  #windowOf({ budget, per }: Charge, now: number): Window {
    const accounts = this.#accounts.get(budget) ?? new Map<string, Window>();
    const window = accounts.get(per) ?? { spent: 0n, charges: [], first: 0 };
    this.#accounts.set(budget, accounts.set(per, window));
    const { charges } = window;
    const opens = now - 1000 * budget.per_seconds;
    for (let oldest = charges[window.first]; oldest && oldest.at <= opens; oldest = charges[++window.first])
      window.spent -= unitsOf(oldest.cost);
    if (window.first > charges.length / 2) window.first -= charges.splice(0, window.first).length;
    return window;
  }
}
