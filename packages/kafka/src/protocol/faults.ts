import { type ErrorPlace, MillraceError } from '#core'
import type { Api } from './api.ts'
import { type Answer, isError, rowOf } from './error-codes.ts'

/** What a request was about. */
export interface Subject extends ErrorPlace {
  readonly transactionalId?: string
}

/** A failure that asking again may mend. It never leaves this package. */
export class PassingFault extends Error {
  override readonly name = 'PassingFault'
  readonly answer: Exclude<Answer, 'abort' | 'stop'>
  /** Kafka's error code, if the broker answered. */
  readonly code: number | undefined
  /** What to report if it does not pass. */
  readonly final: MillraceError | undefined

  constructor(message: string, answer: PassingFault['answer'] = 'refresh', code?: number, final?: MillraceError) {
    super(message)
    this.answer = answer
    this.code = code
    this.final = final
  }
}

/** Throws what the table of error codes says, unless `code` is 0. */
export function check(api: Api, code: number, subject: Subject, brokerMessage?: string | null): void {
  if (code === 0) return
  const [name, answer, advice, errorCode = 'BROKER_REFUSED'] = rowOf(code)
  const detail = brokerMessage ? ` (${brokerMessage.replace(/\.$/, '')})` : ''
  const what = `Kafka answered ${api.name}${describe(subject)} with ${name}${detail}.`
  const place = placeOf(subject)
  if (answer === 'abort') {
    throw new MillraceError('COMMIT_INTERRUPTED', `${what} The transaction timed out or was fenced.`, place)
  }
  if (answer !== 'stop' && answer !== 'doubt') throw new PassingFault(what, answer, code)
  const error = new MillraceError(errorCode, `${what} ${advice ?? missingAcl(api, code, subject)}`, place)
  throw answer === 'stop' ? error : new PassingFault(what, answer, code, error)
}

/** Checks a response with a code for each partition. */
export function checkPartitions(
  api: Api,
  topics: readonly { topic: string; partitions: readonly { partition: number; errorCode: number }[] }[],
  subject: Subject,
): void {
  const failed = topics.flatMap(({ topic, partitions }) =>
    partitions.filter(({ errorCode }) => errorCode !== 0).map((answer) => ({ topic, ...answer })),
  )
  // Partitions that were not attempted only follow from another's error.
  const first = failed.find(({ errorCode }) => !isError(errorCode, 'OPERATION_NOT_ATTEMPTED')) ?? failed[0]
  if (first) check(api, first.errorCode, { ...subject, topic: first.topic, partition: first.partition })
}

function missingAcl({ needs }: Api, code: number, { topic, group, transactionalId }: Subject): string {
  const grant = (acl: string) => `Grant this client's principal ${acl}.`
  if (isError(code, 'TOPIC_AUTHORIZATION_FAILED')) return grant(`${needs?.topic} on topic ${topic}`)
  if (isError(code, 'GROUP_AUTHORIZATION_FAILED')) return grant(`${needs?.group} on group ${group}`)
  if (isError(code, 'CLUSTER_AUTHORIZATION_FAILED')) return grant(`${needs?.topic ?? 'Write'} on the topics it writes`)
  return grant(`Write on transactional id ${transactionalId}`)
}

function describe({ topic, partition, offset, group, transactionalId }: Subject): string {
  const position = [
    topic === undefined ? '' : `topic ${topic}`,
    partition === undefined ? '' : ` partition ${partition}`,
    offset === undefined ? '' : ` at offset ${offset}`,
  ].join('')
  const parts = [position, group && `group ${group}`, transactionalId && `transactional id ${transactionalId}`]
  const text = parts.filter(Boolean).join(', ')
  return text && ` for ${text}`
}

/** Subjects are often larger objects, whose other fields do not belong in an error. */
export function placeOf({ group, topic, partition, offset }: Subject): ErrorPlace {
  return Object.fromEntries(Object.entries({ group, topic, partition, offset }).filter(([, v]) => v !== undefined))
}
