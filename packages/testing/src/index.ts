export { createTester } from './create-tester.ts'
export { type StoreCase, type StoreContractOptions, storeContract } from './store-contract.ts'
export type { InputRecord, OutputRecord, RawOptions, RestartOptions, Tester, TesterOptions } from './tester.ts'
