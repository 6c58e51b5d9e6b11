/** Stands for a secret. */
export const MASK = '[redacted]';
/** Stands for what a tool's `mask` hides. */
export const MASKED = '[masked]';
