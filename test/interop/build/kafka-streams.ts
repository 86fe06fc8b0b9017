import { basename, join } from 'node:path'
import { cacheFolder } from '../../support/cache.ts'
import { JAVA_LOGGER, KAFKA_VERSION } from '../../support/kafka/java.ts'
import { mavenClasspath } from '../../support/maven.ts'
import { commandWorks, prerequisite } from '../../support/prerequisite.ts'

export function canBuildKafkaStreams(suites: string): boolean {
  const present = commandWorks('javac', '--release', '17', '-version') && commandWorks('mvn', '-version')
  return prerequisite(present, suites, 'install a JDK (17 or later) and Maven.')
}

/** Compiles one Java file against the Kafka Streams of the test broker's version. Gives the command that runs it. */
export async function buildKafkaStreams(source: URL, javaFlags: string[] = []): Promise<string[]> {
  const folder = join(cacheFolder('kafka-streams'), KAFKA_VERSION)
  const classpath = await mavenClasspath(
    folder,
    [`org.apache.kafka:kafka-streams:${KAFKA_VERSION}`, JAVA_LOGGER],
    source,
  )
  const quiet = '-Dorg.slf4j.simpleLogger.defaultLogLevel=error'
  return ['java', quiet, ...javaFlags, '-cp', classpath, basename(source.pathname, '.java')]
}
