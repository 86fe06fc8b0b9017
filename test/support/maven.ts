import { execFile } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { buildOnce, fingerprint } from './cache.ts'

const run = promisify(execFile)

/**
 * The jars of `group:artifact:version` coordinates and of what they need, downloaded into `folder` on first use, and the
 * given Java source file, compiled against them.
 */
export async function mavenClasspath(folder: string, artifacts: string[], source?: URL): Promise<string> {
  const jars = join(await buildOnce(folder, (draft) => download(draft, artifacts)), '*')
  if (source === undefined) return jars
  const classes = await buildOnce(`${folder}-${fingerprint([source])}`, (draft) =>
    run('javac', ['-proc:none', '-encoding', 'UTF-8', '-cp', jars, '-d', draft, fileURLToPath(source)]),
  )
  return classes + delimiter + jars
}

async function download(folder: string, artifacts: string[]): Promise<void> {
  process.stderr.write(`Downloading ${artifacts[0]} with Maven\n`)
  writeFileSync(join(folder, 'pom.xml'), pomOf(artifacts))
  const goal = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies'
  await run('mvn', ['-B', '-q', goal, `-DoutputDirectory=${folder}`], { cwd: folder }).catch((cause) => {
    throw new Error(`Maven could not fetch ${artifacts.join(', ')}:\n${cause.stdout}`, { cause })
  })
}

function pomOf(artifacts: string[]): string {
  const dependencies = artifacts.map((coordinates) => {
    const [group, artifact, version] = coordinates.split(':')
    return `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version></dependency>`
  })
  return `<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>millrace</groupId><artifactId>test-jars</artifactId><version>1</version><packaging>pom</packaging>
  <dependencies>${dependencies.join('')}</dependencies>
</project>`
}
