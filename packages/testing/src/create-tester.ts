import { type AnyGroup, aLoggerObject, checkOptions, milliseconds, topicRules } from '#core'
import { graphsOf } from './apps.ts'
import { aTime } from './arguments.ts'
import { MemoryTester } from './memory-tester.ts'
import type { Tester, TesterOptions } from './tester.ts'

const rules = { now: aTime, partitions: topicRules.partitions, callTimeoutMs: milliseconds(1), logger: aLoggerObject }

/** Starts groups on a log and stores in memory, with a clock that the test moves. */
export async function createTester(
  groups: AnyGroup | readonly AnyGroup[],
  options: TesterOptions = {},
): Promise<Tester> {
  graphsOf(groups)
  checkOptions('createTester', options, rules)
  const tester = new MemoryTester(options)
  await tester.restart({ groups })
  return tester
}
