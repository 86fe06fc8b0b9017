import { silentLogger } from '@millrace/core'
import { openLevelStore } from '@millrace/level'
import { describe } from 'vitest'
import { storeContract } from './store.contract.ts'

describe('the LevelDB store', () => storeContract((folder) => openLevelStore(folder, silentLogger)))
