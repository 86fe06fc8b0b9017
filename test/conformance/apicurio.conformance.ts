import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, renameSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect } from 'vitest'
import { registryContract } from '../avro/registry.contract.ts'
import { cacheFolder } from '../support/cache.ts'
import { freePort } from '../support/kafka/ports.ts'
import { commandWorks, prerequisite } from '../support/prerequisite.ts'
import { until } from '../support/until.ts'

const VERSION = '2.3.1.Final'
const NAME = `apicurio-registry-app-${VERSION}`

function apicurioJar(): string {
  const folder = join(cacheFolder('apicurio'), VERSION)
  if (!existsSync(folder)) {
    const cwd = mkdtempSync(`${folder}-draft-`)
    const goal = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy'
    const artifact = `-Dartifact=io.apicurio:apicurio-registry-app:${VERSION}:tar.gz:all`
    execFileSync('mvn', ['-B', '-q', goal, artifact, `-DoutputDirectory=${cwd}`], { cwd })
    execFileSync('tar', ['xzf', `${NAME}-all.tar.gz`], { cwd })
    renameSync(cwd, folder)
  }
  return join(folder, `${NAME}-runner.jar`)
}

const present = prerequisite(commandWorks('mvn', '-version'), "Apicurio's tests", 'install a JDK and Maven.')

describe.skipIf(!present)("on Apicurio Registry's Confluent-compatible API", () => {
  let server
  let url = ''

  beforeAll(async () => {
    const port = await freePort()
    const settings = ['-XX:TieredStopAtLevel=1', '-Dquarkus.http.host=127.0.0.1', `-Dquarkus.http.port=${port}`]
    server = spawn('java', [...settings, '-jar', apicurioJar()], { stdio: 'ignore', timeout: 600_000 })
    url = `http://127.0.0.1:${port}/apis/ccompat/v6`
    const isUp = async () => (await fetch(`${url}/subjects`).catch(() => undefined))?.ok
    await until('Apicurio to start', isUp, 300_000)
  })

  afterAll(() => server?.kill('SIGKILL') && once(server, 'close'))

  registryContract(
    () => url,
    async (subject) => {
      const request = {
        method: 'PUT',
        headers: { 'content-type': 'application/json' },
        body: '{"compatibility":"BACKWARD"}',
      }
      expect((await fetch(`${url}/config/${subject}`, request)).status).toBe(200)
    },
  )
})
