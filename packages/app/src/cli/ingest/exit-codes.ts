export const EXIT = {
  done: 0,
  failed: 1,
  usage: 2,
  /** Apart from other failures, because starting again meets the same message. */
  badMessage: 3,
} as const
