export { createTester } from './create-tester.ts'
export type { InputRecord, OutputRecord, RawOptions, RestartOptions, Tester, TesterOptions } from './tester.ts'
