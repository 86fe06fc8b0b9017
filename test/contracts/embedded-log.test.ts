import { silentLogger as logger } from '@millrace/core'
import { embeddedLog } from '@millrace/embedded'
import { lockFolder as lock } from '@millrace/level'
import { describe } from 'vitest'
import { tempFolder } from '../support/temp.ts'
import { logContract } from './log.contract.ts'

describe('the embedded log in memory', () => logContract(() => embeddedLog({ logger })))

describe('the embedded log, read from its journal', () =>
  logContract(() => embeddedLog({ logger, lock, folder: tempFolder() })))

describe('the embedded log, read from its segments', () =>
  logContract(() => embeddedLog({ logger, lock, folder: tempFolder(), journalBytes: 1, cleanEveryMs: 5 })))
