import { execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { existsSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { cacheFolder } from '../cache.ts'
import { commandWorks, prerequisite } from '../prerequisite.ts'

export const KAFKA_VERSION = process.env.MILLRACE_KAFKA_VERSION ?? '4.1.2'

const run = promisify(execFile)
const jarFolder = () => join(cacheFolder('kafka'), KAFKA_VERSION)

const POM = `<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>millrace</groupId><artifactId>test-broker</artifactId><version>1</version><packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>${KAFKA_VERSION}</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>`

/** Whether brokers can be started on this machine's Java. Says what to install when they cannot. */
export function canRunLocalKafka(suites: string): boolean {
  // `--release 17` is refused by an older JDK.
  const present =
    commandWorks('javac', '--release', '17', '-version') && (existsSync(jarFolder()) || commandWorks('mvn', '-version'))
  return prerequisite(present, suites, 'install a JDK (17 or later) and Maven.')
}

/** Kafka's jars, downloaded on first use, and the given Java source file, compiled against them. */
export async function kafkaClasspath(source?: URL): Promise<string> {
  const jars = join(await buildOnce(jarFolder(), download), '*')
  if (source === undefined) return jars
  const hash = createHash('sha256').update(readFileSync(source)).digest('hex').slice(0, 16)
  const classes = await buildOnce(`${jarFolder()}-${hash}`, (folder) =>
    run('javac', ['-proc:none', '-cp', jars, '-d', folder, fileURLToPath(source)]),
  )
  return classes + delimiter + jars
}

async function download(folder: string): Promise<void> {
  process.stderr.write(`Downloading Apache Kafka ${KAFKA_VERSION} with Maven\n`)
  writeFileSync(join(folder, 'pom.xml'), POM)
  const goal = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies'
  await run('mvn', ['-B', '-q', goal, `-DoutputDirectory=${folder}`], { cwd: folder }).catch((cause) => {
    throw new Error(`Maven could not fetch Apache Kafka ${KAFKA_VERSION}:\n${cause.stdout}`, { cause })
  })
}

/** The folder appears whole or not at all, so test processes may race for it. */
async function buildOnce(folder: string, build: (draft: string) => Promise<unknown>): Promise<string> {
  if (existsSync(folder)) return folder
  const draft = mkdtempSync(`${folder}-draft-`)
  try {
    await build(draft)
    renameSync(draft, folder)
  } catch (error) {
    if (!existsSync(folder)) throw error
  } finally {
    rmSync(draft, { recursive: true, force: true })
  }
  return folder
}
