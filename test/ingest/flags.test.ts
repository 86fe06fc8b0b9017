import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { ingestCommand } from '../../packages/app/src/cli/ingest/command.ts'
import { storageOf, warnOfUnhonoured } from '../../packages/app/src/cli/ingest/environment.ts'
import { FLAGS } from '../../packages/app/src/cli/ingest/flags.ts'
import { connectionOf } from '../../packages/app/src/cli/ingest/kafka/connection.ts'
import { freePort } from '../support/kafka/ports.ts'
import { COMMAND, newLocation, tryIngest } from './support.ts'

/** Parses, and runs nothing. */
async function parsed(args, env = {}) {
  let flags
  const keep = async (given) => {
    flags = given
  }
  await ingestCommand(env, keep).parseAsync(args, { from: 'user' })
  return flags
}

async function connection(pairs, env = {}, more = []) {
  const warnings = []
  const flags = await parsed(['t', 'l', ...more, ...pairs.flatMap((pair) => ['-K', pair])])
  return { ...connectionOf(flags, env, { warn: (_, message) => warnings.push(message) }), warnings }
}

describe("ingest's flags", () => {
  it("have kafka-delta-ingest's defaults", async () => {
    expect(await parsed(['t', 'l'])).toMatchObject({
      ...{ kafka: 'localhost:9092', app_id: 'kafka_delta_ingest', auto_offset_reset: 'earliest', mode: 'append' },
      ...{ allowed_latency: 300, max_messages_per_batch: 5000, min_bytes_per_file: 134217728 },
      ...{ statsd_endpoint: 'localhost:8125', ends_at_latest_offsets: undefined },
    })
  })

  it('come from the environment, unless they are given', async () => {
    const env = {
      ...{ KAFKA_TOPIC: 't', TABLE_LOCATION: 'l', KAFKA_BROKERS: 'b:1', KAFKA_CONSUMER_GROUP: 'g', APP_ID: 'a' },
      ...{ KAFKA_SEEK_OFFSETS: '{"1":5}', KAFKA_AUTO_OFFSET_RESET: 'latest', ALLOWED_LATENCY: '7', AVRO_REGISTRY: '' },
      ...{ MAX_MESSAGES_PER_BATCH: '8', MIN_BYTES_PER_FILE: '9', TRANSFORMS: 'a: f(b, c)', DLQ_TABLE_LOCATION: '' },
      ...{ WRITE_CHECKPOINTS: 'true', ENDS_AT_LATEST_OFFSETS: 'false', STATSD_ENDPOINT: 's:1' },
    }
    expect(await parsed([], env)).toMatchObject({
      ...{ topic: 't', location: 'l', kafka: 'b:1', consumer_group: 'g', app_id: 'a', avro: '' },
      ...{ seek_offsets: new Map([[1, 5]]), auto_offset_reset: 'latest', allowed_latency: 7, statsd_endpoint: 's:1' },
      ...{ max_messages_per_batch: 8, min_bytes_per_file: 9, transform: ['a: f(b, c)'], dlq_table_location: undefined },
      ...{ checkpoints: true, ends_at_latest_offsets: false },
    })
    expect(await parsed(['u', '-ce', '-l0', '--app_id=b', '-t', 'x: y', '-t', 'z: y'], env)).toMatchObject({
      ...{ topic: 'u', location: 'l', ends_at_latest_offsets: true, allowed_latency: 0, app_id: 'b' },
      transform: ['x: y', 'z: y'],
    })
  })

  it('are all in the help and in the reference', () => {
    const { stdout, status } = spawnSync(process.execPath, [COMMAND, 'ingest', '--help'], { encoding: 'utf8' })
    const reference = readFileSync(new URL('../../docs/ingest.md', import.meta.url), 'utf8')
    expect(status).toBe(0)
    for (const { usage, env = '' } of Object.values(FLAGS).flat()) {
      for (const text of [stdout, reference]) {
        expect(text).toContain(/--[\w-]+/.exec(usage)[0])
        expect(text).toContain(env)
      }
    }
  })

  it.each([
    [['--seek_offsets', '{"0":"1"}'], {}, 'gives each partition an offset'],
    [[], { DECOMPRESS_GZIP: 'maybe' }, 'DECOMPRESS_GZIP is invalid'],
    [['--sasl.password=hush'], {}, 'unknown option'],
    [['-K', 'a=b', 'sasl.password=hush'], {}, 'too many arguments'],
    [['-K', 'sasl.password:hush=='], {}, '-K number 1 is not of the form'],
    [['--avro', '', '--json', 'x'], {}, 'only one of'],
    [['--avro', 'htp://user:hush@registry'], {}, '--avro names a file that cannot be read'],
    [['--dlq_table_location', 'abfss://user:hush@lake/letters'], {}, 'cannot hold a password'],
    [['--key_format', 'json'], {}, 'needs --mode mirror'],
    [['--schema', '{"a":"lung"}'], {}, 'lung'],
    [['-t', 'a: b('], {}, "--transform 'a: b(' cannot be used"],
  ])('refuse %j %j in one line, before connecting', async (args, env, problem) => {
    const kafka = [`127.0.0.1:${await freePort()}`]
    const { code, output } = await tryIngest(['t', newLocation(), ...args], { env, kafka })
    expect(output).toContain(problem)
    expect(output).toMatch(/^error: .*\n$/)
    expect(output).not.toContain('hush')
    expect(code).toBe(2)
  })
})

describe('-K', () => {
  it('maps what it can, and names the rest', async () => {
    const mapped = ['client.id=me', 'session.timeout.ms=45000', 'socket.timeout.ms=9', 'fetch.max.bytes=1000000']
    const others = ['isolation.level=read_committed', 'group.id=g', 'max.poll.interval.ms=1', 'sasl.password=hush']
    const { warnings, ...result } = await connection([...mapped, ...others], {}, ['-k', 'SSL://a:1, b,[::1]:2'])
    expect(result).toMatchObject({
      kafka: { brokers: ['a:1', 'b:9092', '[::1]:2'], clientId: 'me', requestTimeout: 9, sasl: undefined },
      settings: { sessionTimeoutMs: 45000, fetchBytes: 1000000, topics: 'validate' },
    })
    expect(warnings.map((line) => /setting (\S+):/.exec(line)[1])).toEqual(
      others.slice(1).map((each) => each.split('=')[0]),
    )
    expect(warnings.join()).not.toContain('hush')
  })

  it.each([
    [['security.protocol=hush'], {}, 'It takes plaintext'],
    [['security.protocl=ssl'], {}, 'security settings: security.protocl'],
    [['security.protocol=sasl_ssl'], {}, 'GSSAPI'],
    [['security.protocol=sasl_ssl', 'sasl.mechanism=PLAIN', 'sasl.password=hush'], {}, 'needs -K sasl.username'],
    [['security.protocol=ssl', 'ssl.engine.id=hush'], {}, 'security settings: ssl.engine.id'],
    [['security.protocol=ssl', 'ssl.key.location=hush'], {}, 'ssl.key.location names a file'],
    [['security.protocol=ssl', 'ssl.ca.pem=hush'], {}, 'holds no PEM certificate'],
    [['security.protocol=ssl', 'ssl.key.pem=hush', 'ssl.certificate.pem=hush'], {}, 'must be PEM'],
    [[], { KAFKA_DELTA_INGEST_SCRAM_JSON: 'hush' }, 'must be JSON'],
    [['session.timeout.ms=hush'], {}, 'whole number'],
  ])('refuses %j %j without quoting a value', async (pairs, env, problem) => {
    const { message } = await connection(pairs, env).catch((error) => error)
    expect(message).toContain(problem)
    expect(message).not.toContain('hush')
  })
})

it("follows delta-rs's name for an S3 endpoint, and warns of its DynamoDB lock", () => {
  expect(storageOf({ AWS_ENDPOINT: 'e' })).toEqual({ endpoint: 'e' })
  expect(storageOf({ AWS_ENDPOINT: 'e', AWS_ENDPOINT_URL: 'u' })).toBeUndefined()
  const warnings = []
  warnOfUnhonoured({ AWS_S3_LOCKING_PROVIDER: 'dynamodb' }, { warn: (_, message) => warnings.push(message) })
  expect(warnings).toEqual([expect.stringContaining('must not share this table')])
})
