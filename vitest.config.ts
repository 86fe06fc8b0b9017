import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vitest/config'

const source = (name: string) => fileURLToPath(new URL(`packages/${name}/src/index.ts`, import.meta.url))

// Tests import the entry points by their public names and get the source. Child processes get the build.
const alias = [
  { find: /^millrace$/, replacement: source('app') },
  { find: /^millrace\/(\w+)$/, replacement: source('$1') },
]

const shared = { testTimeout: 120_000, hookTimeout: 120_000, env: { AWS_EC2_METADATA_DISABLED: 'true' } }
const everyTest = ['packages/*/test/**/*.test.ts', 'test/**/*.test.ts']
const brokerTests = ['packages/*/test/**/*.kafka.test.ts', 'test/**/*.kafka.test.ts']

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { resolve: { alias }, test: { ...shared, name: 'local', include: everyTest, exclude: brokerTests } },
      {
        resolve: { alias },
        test: { ...shared, name: 'kafka', include: brokerTests, globalSetup: 'test/support/kafka/global-setup.ts' },
      },
    ],
  },
})
