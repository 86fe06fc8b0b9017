import type { TestProject } from 'vitest/node'
import { provideBroker } from './provide.ts'

declare module 'vitest' {
  export interface ProvidedContext {
    kafkaBrokers: string[] | undefined
  }
}

export default async function setup(project: TestProject) {
  const broker = await provideBroker()
  project.provide('kafkaBrokers', broker?.addresses)
  return () => broker?.close()
}
