export { type EmbeddedOptions, embeddedLog } from './log.ts'
