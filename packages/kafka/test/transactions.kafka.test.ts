import { describe } from 'vitest'
import { brokers } from '../../../test/support/kafka/shared-broker.ts'
import { transactionFaults } from './support/transactions.contract.ts'

describe.skipIf(!brokers)('a transaction, under protocol version 2', () => transactionFaults(2, () => brokers))
