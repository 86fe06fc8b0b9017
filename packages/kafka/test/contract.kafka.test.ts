import { silentLogger } from '@millrace/core'
import { kafkaLog } from '@millrace/kafka'
import { describe } from 'vitest'
import { logContract } from '../../../test/contracts/log.contract.ts'
import { brokers } from '../../../test/support/kafka/shared-broker.ts'

describe.skipIf(!brokers)('the Log on Kafka', () => logContract(() => kafkaLog({ brokers }, silentLogger)))
