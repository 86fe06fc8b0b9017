// The programs here are plain JavaScript: they are copied beside a build and started hundreds of times, with no loader.
import { connect } from 'node:net'

export const config = JSON.parse(process.argv[2])

process.on('disconnect', () => process.exit(1))

export const tell = (type, facts = {}) => process.send({ type, ...facts })

/** Runs a command when the parent names it, and answers with a message of the same name. */
export function obey(commands) {
  process.on('message', async ({ type, ...request }) => tell(type, await commands[type](request)))
}

/** With `detours`, each broker is reached through this process's own proxy for it. */
export function kafkaOptions({ kafka, detours, name }) {
  const socketFactory = ({ host, port, onConnect }) => {
    const [proxyHost, proxyPort] = detours[`${host}:${port}`].split(':')
    return connect({ host: proxyHost, port: Number(proxyPort), noDelay: true }, onConnect)
  }
  return { ...kafka, clientId: name, ...(detours && { socketFactory }) }
}
