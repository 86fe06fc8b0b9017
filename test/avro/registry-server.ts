import { once } from 'node:events'
import { createServer } from 'node:http'
import { createServer as createTlsServer } from 'node:https'
import { text } from 'node:stream/consumers'

const refusal = (code, message) => [Math.floor(code / 100), { error_code: code, message }]

/**
 * The part of Confluent's REST API that Millrace uses, on loopback, with faults on demand. registry.contract.ts runs
 * against both this and a real registry.
 */
export async function startRegistry({ tls, authorization } = {}) {
  const schemas = []
  const subjects = new Map()
  const registry = {
    url: '',
    /** "METHOD path" of each request. */
    requests: [],
    /** An HTTP status to answer with, 'reset', 'hang', or a function that answers. */
    fault: undefined,
    authorization,
    /** Subjects that refuse new versions as incompatible. */
    frozen: new Set(),
    add(subject, schema, { schemaType, references } = {}) {
      const stored = { schema: typeof schema === 'string' ? schema : JSON.stringify(schema), schemaType, references }
      const id = idOf(stored) || schemas.push(stored)
      const versions = subjects.get(subject) ?? []
      subjects.set(subject, versions.includes(id) ? versions : [...versions, id])
      return id
    },
    async close() {
      server.closeAllConnections()
      await once(server.close(), 'close')
    },
  }

  function idOf({ schema, schemaType, references }) {
    const wanted = JSON.stringify({ schema, schemaType, references })
    return schemas.findIndex((each) => JSON.stringify(each) === wanted) + 1
  }

  function answer(method, [root, subject, part, version], body) {
    if (method === 'GET' && root === 'schemas' && subject === 'ids') {
      return schemas[part - 1] ? [200, schemas[part - 1]] : refusal(40403, 'Schema not found')
    }
    if (root !== 'subjects') return [404, { error_code: 404, message: 'HTTP 404 Not Found' }]
    if (method === 'POST' && part === 'versions') {
      if (registry.frozen.has(subject)) return [409, { error_code: 409, message: 'Incompatible schema' }]
      return [200, { id: registry.add(subject, body.schema, body) }]
    }
    const versions = subjects.get(subject)
    if (!versions) return refusal(40401, 'Subject not found')
    const at = method === 'POST' ? versions.indexOf(idOf(body)) : (version === 'latest' ? versions.length : version) - 1
    if (!versions[at])
      return method === 'POST' ? refusal(40403, 'Schema not found') : refusal(40402, 'Version not found')
    return [200, { subject, version: at + 1, id: versions[at], ...schemas[versions[at] - 1] }]
  }

  async function handle(request, response) {
    const body = await text(request)
    const { fault } = registry
    registry.requests.push(`${request.method} ${request.url}`)
    if (fault === 'hang') return
    if (fault === 'reset') return request.socket.destroy()
    if (typeof fault === 'function') return fault(request, response)
    if (fault) return response.writeHead(fault).end('<html>a proxy says no</html>')
    const path = request.url.split('?')[0].split('/').slice(1).map(decodeURIComponent)
    const allowed = registry.authorization === undefined || request.headers.authorization === registry.authorization
    const [status, json] = allowed
      ? answer(request.method, path, body && JSON.parse(body))
      : refusal(40101, 'Unauthorized')
    response.writeHead(status, { 'content-type': 'application/vnd.schemaregistry.v1+json' }).end(JSON.stringify(json))
  }

  const server = tls ? createTlsServer(tls, handle) : createServer(handle)
  await once(server.listen(0, '127.0.0.1').unref(), 'listening')
  registry.url = `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`
  return registry
}
