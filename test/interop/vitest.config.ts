import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vitest/config'

const fromRoot = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url))

export default defineConfig({
  root: fromRoot(''),
  resolve: {
    alias: [
      { find: /^millrace$/, replacement: fromRoot('packages/app/src/index.ts') },
      { find: /^millrace\/(\w+)$/, replacement: fromRoot('packages/$1/src/index.ts') },
    ],
  },
  test: {
    include: ['test/interop/*.interop.ts'],
    fileParallelism: false,
    globalSetup: 'test/support/kafka/global-setup.ts',
    testTimeout: 300_000,
    hookTimeout: 900_000,
  },
})
