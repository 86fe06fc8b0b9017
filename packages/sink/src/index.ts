export { deltaSink } from './definition.ts'
export type { DeltaSinkOptions } from './options/spec.ts'
