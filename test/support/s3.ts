import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { type AddressInfo, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3'
import { condaProgram } from './conda.ts'
import { prerequisite } from './prerequisite.ts'
import { until } from './until.ts'

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true'

const credentials = { accessKeyId: 'millrace-test', secretAccessKey: 'millrace-test-secret' }
const BUCKET = 'lake'

const minio = () => process.env.MILLRACE_MINIO ?? condaProgram('minio-server', 'minio')

export function haveS3(): boolean {
  return prerequisite(
    minio() !== undefined,
    'the tests on S3',
    'install micromamba, or set MILLRACE_MINIO to a MinIO server binary',
  )
}

/** The three ways to point a client at an endpoint, each with dummy credentials. */
export function s3Settings(endpoint: string) {
  const env = {
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  }
  return {
    /** For the `storage` option. */
    storage: { endpoint, region: 'us-east-1', credentials: { ...credentials }, forcePathStyle: true },
    /** For a child process. */
    env,
    /** For the `storage` option of the delta-rs helpers. */
    deltaRs: { ...env, AWS_ALLOW_HTTP: 'true', conditional_put: 'etag' },
  }
}

export type S3Server = Awaited<ReturnType<typeof startS3>>

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address() as AddressInfo
  await once(server.close(), 'close')
  return port
}

/** Starts MinIO on loopback, with one bucket. It ends with this process at the latest, even if that is killed. */
export async function startS3() {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-s3-'))
  const address = `127.0.0.1:${await freePort()}`
  const env = {
    ...process.env,
    MINIO_UPDATE: 'off',
    MINIO_BROWSER: 'off',
    MINIO_CALLHOME_ENABLE: 'off',
    MINIO_ROOT_USER: credentials.accessKeyId,
    MINIO_ROOT_PASSWORD: credentials.secretAccessKey,
  }
  // The shell ends the server when its own input closes.
  const script = '"$0" server "$1/data" --certs-dir "$1/certs" --quiet --address "$2" & read -r _; kill -9 $!; wait'
  const shell = spawn('sh', ['-c', script, minio() ?? 'minio', folder, address], {
    env,
    stdio: ['pipe', 'ignore', 'inherit'],
  })
  const endpoint = `http://${address}`
  const settings = s3Settings(endpoint)
  const client = new S3Client({ ...settings.storage, maxAttempts: 1 })
  await until('MinIO to start', () =>
    client.send(new CreateBucketCommand({ Bucket: BUCKET })).catch((error) => error.name === 'BucketAlreadyOwnedByYou'),
  )
  client.destroy()
  return {
    endpoint,
    ...settings,
    /** A location where there is nothing yet. */
    newLocation: () => `s3://${BUCKET}/${randomUUID()}`,
    async stop() {
      shell.stdin.end()
      await once(shell, 'close')
      rmSync(folder, { recursive: true, force: true })
    },
  }
}
