/** A sign-in's secret is this, then the half that its holder chose, then the half that the server chose. */
export const SIGN_IN_PREFIX = 'tb_login_';

/** Why a sign-in failed. Only the code travels in an address, so that nobody can put words of their own on the page. */
const SIGN_IN_FAULTS = {
  state: 'This sign-in was not started in this browser, has been used, or took over ten minutes. Try again.',
  declined: 'The identity provider did not let you in.',
  answer: "The identity provider's answer was not accepted. Try again. If it keeps failing, the server's log says why.",
  claims: "The identity provider's claims about you cannot be used here. An admin can read why in the audit log.",
  no_role: 'Your account has no role here. Ask an admin for one.',
  unavailable: 'The identity provider or the database cannot be reached. Try again shortly, or sign in with a key.',
} as const;
export type SignInFault = keyof typeof SIGN_IN_FAULTS;

export function explainSignInFault(code: string): string {
  return Object.entries(SIGN_IN_FAULTS).find(([each]) => each === code)?.[1] ?? 'The sign-in failed. Try again.';
}
