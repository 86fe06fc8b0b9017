import { execFileSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import kafkajs from 'kafkajs'
import { startCluster } from '../../../../test/support/kafka/cluster.ts'
import { until } from '../../../../test/support/until.ts'
import { asAdmin } from './clients.ts'

export const PASSWORD = 'right-horse-battery'
const SECURITY = 'org.apache.kafka.common.security'

/** An unsigned token, which Kafka's built-in validator accepts until it expires. */
export function token(expiresAt: number): string {
  const part = (fields) => Buffer.from(JSON.stringify(fields)).toString('base64url')
  return `${part({ alg: 'none' })}.${part({ sub: 'trusted', exp: expiresAt / 1000 })}.`
}

function certificate(folder: string, name: string, issuer?: string) {
  const signing = issuer
    ? ['-CA', `${issuer}.pem`, '-CAkey', `${issuer}.key`, '-addext', 'basicConstraints=CA:FALSE']
    : []
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name} -keyout ${name}.key -out ${name}.pem -addext subjectAltName=IP:127.0.0.1`
  execFileSync('openssl', [...request.split(' '), ...signing], { cwd: folder, stdio: 'pipe' })
  const read = (ending) => readFileSync(join(folder, name + ending), 'utf8')
  return { cert: read('.pem'), key: read('.key') }
}

function grant(brokers: string[], user: string, acls: string[][]) {
  const acl = acls.map(([type, name, operation]) => ({
    resourceType: kafkajs.AclResourceTypes[type],
    resourceName: name.replace(/\*$/, ''),
    resourcePatternType: kafkajs.ResourcePatternTypes[name.endsWith('*') ? 'PREFIXED' : 'LITERAL'],
    principal: `User:${user}`,
    host: '*',
    operation: kafkajs.AclOperationTypes[operation],
    permissionType: kafkajs.AclPermissionTypes.ALLOW,
  }))
  return asAdmin(brokers, async (admin) => {
    await admin.createAcls({ acl })
    for (const entry of acl) await until('an ACL', async () => (await admin.describeAcls(entry)).resources.length)
  })
}

/**
 * One broker with ACLs and a listener for each kind of security. The user `trusted` may do anything, as may a client of
 * the plaintext listener. The PLAIN users `app` and `nobody` start with no rights.
 */
export async function startSecuredBroker() {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-certificates-'))
  const authority = certificate(folder, 'authority')
  const server = certificate(folder, 'broker', 'authority')
  writeFileSync(join(folder, 'keystore.pem'), server.key + server.cert)
  const users = ['trusted', 'app', 'nobody'].map((user) => `user_${user}="${PASSWORD}"`).join(' ')
  const scram = ['SCRAM-SHA-256', 'SCRAM-SHA-512']
  const cluster = await startCluster({
    listeners: { TLS: 'SSL', MUTUAL: 'SSL', SASL: 'SASL_SSL', OAUTH: 'SASL_PLAINTEXT' },
    formatArguments: scram.flatMap((mechanism) => ['--add-scram', `${mechanism}=[name=trusted,password=${PASSWORD}]`]),
    settings: {
      'ssl.keystore.type': 'PEM',
      'ssl.keystore.location': join(folder, 'keystore.pem'),
      'ssl.truststore.type': 'PEM',
      'ssl.truststore.location': join(folder, 'authority.pem'),
      'listener.name.mutual.ssl.client.auth': 'required',
      'listener.name.sasl.sasl.enabled.mechanisms': ['PLAIN', ...scram].join(),
      'listener.name.sasl.plain.sasl.jaas.config': `${SECURITY}.plain.PlainLoginModule required ${users};`,
      'listener.name.sasl.scram-sha-256.sasl.jaas.config': `${SECURITY}.scram.ScramLoginModule required;`,
      'listener.name.sasl.scram-sha-512.sasl.jaas.config': `${SECURITY}.scram.ScramLoginModule required;`,
      'listener.name.oauth.sasl.enabled.mechanisms': 'OAUTHBEARER',
      'listener.name.oauth.oauthbearer.sasl.jaas.config': `${SECURITY}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
      'connections.max.reauth.ms': 3_600_000,
      'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
      'super.users': 'User:ANONYMOUS;User:trusted;User:CN=trusted',
    },
  })
  return {
    /** The `brokers` for a listener. */
    at: (listener: string) => [cluster.brokers[0].addresses[listener]],
    ca: authority.cert,
    client: certificate(folder, 'trusted', 'authority'),
    stranger: certificate(folder, 'stranger'),
    /** Each ACL is `[resource type, name, operation]`. A name that ends in `*` is a prefix. */
    grant: (user: string, acls: string[][]) => grant(cluster.addresses, user, acls),
    async close() {
      await cluster.close()
      rmSync(folder, { recursive: true })
    },
  }
}
