import { fileURLToPath } from 'node:url'

export const root = fileURLToPath(new URL('../..', import.meta.url))
export const tsc = `${root}node_modules/.bin/tsc`

/** Tests import the entry points by their public names and get the source. Child processes get the build. */
export const alias = [
  { find: /^millrace$/, replacement: `${root}packages/app/src/index.ts` },
  { find: /^millrace\/(\w+)$/, replacement: `${root}packages/$1/src/index.ts` },
]
