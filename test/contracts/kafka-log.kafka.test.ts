import { silentLogger } from '@millrace/core'
import { kafkaLog } from '@millrace/kafka'
import { describe } from 'vitest'
import { brokers } from '../support/kafka/shared-broker.ts'
import { logContract } from './log.contract.ts'

describe.skipIf(!brokers)('the Kafka log', () => logContract(() => kafkaLog({ brokers }, silentLogger)))
