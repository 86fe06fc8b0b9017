import { join } from 'node:path'
import type { Backend, Log, Logger, OpenStore } from '#core'
import type { KafkaConfig } from '#kafka'
import { storedInstanceId } from './instance-id.ts'

export interface BackendOptions {
  readonly kafka: KafkaConfig | undefined
  readonly dataDir: string
  readonly instanceId: string | undefined
  readonly logger: Logger
  readonly store?: OpenStore | undefined
}

/** The parts are imported here and not above, so that a module of definitions loads no client and no native code. */
export async function openBackend({ kafka, dataDir, instanceId, logger, store }: BackendOptions): Promise<Backend> {
  const { lockFolder, openLevelStore } = await import('#level')
  const log: Log = kafka
    ? (await import('#kafka')).kafkaLog(kafka, logger)
    : (await import('#embedded')).embeddedLog({ folder: join(dataDir, 'log'), lock: lockFolder, logger })
  const lock = await lockFolder(dataDir)
  try {
    return {
      log,
      instanceId: instanceId ?? (await storedInstanceId(dataDir)),
      openStore: store ?? ((path) => openLevelStore(join(dataDir, 'stores', caseSafe(path)), logger)),
      release: () => lock.release(),
    }
  } catch (error) {
    await lock.release()
    throw error
  }
}

/** Names that differ only in case are different topics, but one folder on most desktop disks. */
const caseSafe = (path: string): string => path.replace(/[A-Z]/g, '+$&')
