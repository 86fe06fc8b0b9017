export { type EmbeddedOptions, embeddedLog } from './log.ts'
export { sharedMemoryLog } from './memory.ts'
