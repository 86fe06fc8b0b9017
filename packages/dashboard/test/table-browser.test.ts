import { readFile } from 'node:fs/promises'
import { codec, table } from 'millrace'
import { serve } from 'millrace/http'
import { describe, expect, test } from 'vitest'
import { haveChromium } from '../../../test/support/chromium.ts'
import { World } from '../../../test/support/world.ts'
import { eventually, expectAccessible, goTo, hasFocus, MARKUP, region, tabTo, textOf, useBrowser } from './browser.ts'

const BLOCK_STORAGE = `for (const name of ['localStorage', 'sessionStorage']) {
  Object.defineProperty(window, name, { get() { throw new DOMException('Access is denied', 'SecurityError') } })
}`

describe.skipIf(!haveChromium())('the table browser', () => {
  const open = useBrowser()

  test('browses a table by keyboard, as text and to the last digit, while it changes', async () => {
    const app = new World().app()
    const accounts = table('accounts', codec.json())
    const wide = table('wide', codec.int64, { key: codec.long })
    const [emitter, wideEmitter] = [app.emitter(accounts), app.emitter(wide)]
    const server = serve(app, { port: 0, views: [app.view(accounts), app.view(wide)] })
    await app.start()
    const page = await open(`${await server.url}/#/tables`, { expected: /status of 400/ })
    await textOf(region(page, 'Table')).toContain('This table is empty.')

    const odd = ['', '..', MARKUP, '__proto__', 'a/b?c#d é']
    const plain = Array.from({ length: 40 }, (_, index) => `k${index + 10}`)
    await Promise.all([...odd, ...plain].map((key) => emitter.emit(key, { [MARKUP]: key, n: 0 })))
    await emitter.emit('z-huge', Array(300_000).fill(1))
    await wideEmitter.emit(7n, 2n ** 63n - 1n)
    const keys = page.getByRole('rowheader')
    await eventually(() => keys.allInnerTexts()).toEqual(['empty key', ...odd.slice(1), ...plain.slice(0, 20)])
    expect(await page.getByRole('columnheader').allInnerTexts()).toEqual(['Key', MARKUP, 'n'])

    const marked = page.getByRole('button', { name: MARKUP })
    await tabTo(page, marked)
    await page.keyboard.press('Enter')
    await Promise.all(Array.from({ length: 20_000 }, (_, n) => emitter.emit(MARKUP, { [MARKUP]: MARKUP, n })))
    await emitter.emit('-above', { n: 1 })
    await textOf(region(page, 'Value')).toBe(JSON.stringify({ [MARKUP]: MARKUP, n: 19_999 }, null, 2))
    await textOf(region(page, 'Entries')).toMatch(/-above[\s\S]*19999/)
    expect(await hasFocus(marked)).toBe(true)
    expect(await page.locator('main img').count()).toBe(0)
    await expectAccessible(page)
    await emitter.delete(MARKUP)
    await textOf(region(page, 'Selected entry')).toContain('no longer has this key')
    // The list is polled apart from the entry, and the next page starts after the last key that it shows.
    await eventually(() => keys.last().innerText()).toBe(plain[19])

    await tabTo(page, page.getByRole('button', { name: 'Next' }))
    await page.keyboard.press('Enter')
    await eventually(() => keys.allInnerTexts()).toEqual([...plain.slice(20), 'z-huge'])
    await page.getByRole('button', { name: 'z-huge' }).click()
    await textOf(region(page, 'Selected entry')).toContain('This is the start of 600,001 characters')
    expect((await page.locator('main').innerText()).length).toBeLessThan(30_000)
    const [download] = await Promise.all([
      page.waitForEvent('download'),
      page.getByRole('button', { name: 'Save as JSON' }).click(),
    ])
    expect(await readFile(await download.path(), 'utf8')).toBe(JSON.stringify(Array(300_000).fill(1)))
    await page.getByRole('searchbox').fill('a/b?')
    await textOf(keys).toBe('a/b?c#d é')
    await page.getByRole('searchbox').fill('nothing')
    await textOf(region(page, 'Table')).toContain('No key matches.')

    await goTo(page, 'wide')
    await page.getByRole('searchbox').fill('8')
    await textOf(region(page, 'Table')).toContain('No key matches.')
    await page.getByRole('searchbox').fill('7')
    await page.getByRole('button', { name: '7', exact: true }).click()
    await textOf(region(page, 'Entries')).toContain('9223372036854775807')
    await textOf(region(page, 'Value')).toBe('9223372036854775807')
  })

  test('works on a phone with blocked storage and small pages, and holds still unless it is live', async () => {
    const app = new World().app()
    const prices = table('prices', codec.json())
    const emitter = app.emitter(prices)
    const server = serve(app, { port: 0, views: [app.view(prices)], token: 'secret', limits: { pageSize: 20 } })
    await app.start()
    await Promise.all(Array.from({ length: 21 }, (_, index) => emitter.emit(`k${index + 10}`, 'old')))
    await app.drain()
    const page = await open(`${await server.url}/#/tables`, {
      expected: /status of 401/,
      viewport: { width: 360, height: 640 },
      prepare: (page) => page.addInitScript(BLOCK_STORAGE),
    })
    await page.getByLabel('Token').fill('secret')
    await page.getByRole('button', { name: 'Sign in' }).click()
    await page.getByRole('button', { name: 'Use the dark theme' }).click()
    await page.getByRole('button', { name: 'Use the light theme' }).waitFor()
    await textOf(region(page, 'Table')).toContain('Page 1: 20 keys')
    await page.getByRole('button', { name: 'k10' }).click()
    await textOf(region(page, 'Value')).toBe('"old"')
    const { y, height } = await region(page, 'Selected entry').boundingBox()
    expect([y > 0, y + height <= 640]).toEqual([true, true])

    await page.getByLabel('Live').uncheck()
    const polls = async (count) => {
      for (let seen = 0; seen < count; seen++) await page.waitForResponse(/status$/)
    }
    await polls(1)
    await emitter.emit('k10', 'new')
    await app.drain()
    await polls(2)
    expect(await page.locator('main').innerText()).not.toContain('new')
    await page.getByLabel('Live').check()
    await textOf(region(page, 'Entries')).toMatch(/k10\s+new/)
    await textOf(region(page, 'Value')).toBe('"new"')
    await page.getByRole('button', { name: 'Close' }).click()
    await region(page, 'Selected entry').waitFor({ state: 'detached' })
    expect(await hasFocus(page.getByRole('button', { name: 'k10' }))).toBe(true)
  })
})
