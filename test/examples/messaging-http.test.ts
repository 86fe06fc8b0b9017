import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { expect, onTestFinished, test } from 'vitest'
import { tempFolder } from '../support/temp.ts'
import { until } from '../support/until.ts'

async function start(dataDir) {
  const flags = ['--port', '0', '--data-dir', dataDir]
  const child = spawn(process.execPath, ['--import', 'tsx', 'examples/10-messaging/main.ts', ...flags], {
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  const ended = once(child, 'close')
  onTestFinished(() => child.kill('SIGKILL') && ended)
  const [output] = await Promise.race([once(child.stdout, 'data'), ended])
  const [url] = String(output).match(/http:\/\/127\.0\.0\.1:\d+/)
  const write = async (method, path, body = {}) => {
    const headers = { 'content-type': 'application/json' }
    expect((await fetch(url + path, { method, headers, body: JSON.stringify(body) })).status).toBe(202)
  }
  const send = (from, to, text) => write('POST', `/users/${from}/messages`, { to, text })
  const feed = async (user) => (await fetch(`${url}/users/${user}/feed`)).json()
  return {
    write,
    send,
    feed,
    stop: async () => child.kill('SIGTERM') && (await ended)[0],
  }
}

test('the messaging example translates, delivers and blocks over HTTP, and keeps its state through a restart', async () => {
  const dataDir = tempFolder()
  const first = await start(dataDir)
  expect(await first.feed('user-2')).toEqual([])
  await first.write('PUT', '/blocks/user-3')
  await first.write('PUT', '/words/Hello', { translation: 'ahoy' })
  await first.send('user-1', 'user-2', 'good morning')
  await until('the message', async () => (await first.feed('user-2')).length > 0)
  expect(await first.stop()).toBe(0)

  const second = await start(dataDir)
  await second.send('user-3', 'user-2', 'buy now')
  await second.send('user-1', 'user-2', 'hello again')
  await until('the second message', async () => (await second.feed('user-2')).length > 1)
  expect(await second.feed('user-2')).toEqual([
    { from: 'user-1', to: 'user-2', text: 'ahoy again' },
    { from: 'user-1', to: 'user-2', text: 'good morning' },
  ])
  expect(await second.stop()).toBe(0)
})
