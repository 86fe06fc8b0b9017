import axe from 'axe-core'
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest'
import { launchChromium } from '../../../test/support/chromium.ts'

export const MARKUP = '<img src=x onerror="document.title=1"><b>&amp;</b>'

const PATIENCE_MS = 60_000

/** Call it in a suite. Its tests share one browser, and get a fresh profile for each page. */
export function useBrowser() {
  let browser
  beforeAll(async () => {
    browser = await launchChromium()
  })
  afterAll(() => browser?.close())

  /** The test fails if the page asks for anything outside `url`, or has an error that is not `expected`. */
  return async function open(url: string, { expected = /^$/, prepare = async (_page) => {}, ...options } = {}) {
    const page = await browser.newPage(options)
    page.setDefaultTimeout(PATIENCE_MS)
    const faults = []
    const [base] = url.split('#')
    page.on('request', (request) => request.url().startsWith(base) || faults.push(`Asked for ${request.url()}`))
    page.on('console', (line) => line.type() !== 'error' || expected.test(line.text()) || faults.push(line.text()))
    page.on('pageerror', (error) => faults.push(error.stack))
    onTestFinished(async () => {
      await page.close()
      expect(faults).toEqual([])
    })
    await prepare(page)
    await page.goto(url)
    return page
  }
}

export const eventually = (read) => expect.poll(read, { timeout: PATIENCE_MS })

export const textOf = (locator) => eventually(async () => (await locator.allInnerTexts()).join('\n'))

export const region = (page, name: string) => page.getByRole('region', { name, exact: true })

/** Follows a link and waits for its page: the old one still takes input for a moment after the click. */
export async function goTo(page, name: string) {
  const link = page.getByRole('link', { name, exact: true }).first()
  const target = await link.getAttribute('href')
  await link.click()
  await page.locator(`nav a[aria-current][href="${target}"]`).waitFor()
}

export const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement)

/** Presses Tab until the element has the focus. */
export async function tabTo(page, locator) {
  await locator.waitFor()
  for (let presses = 0; presses < 60 && !(await hasFocus(locator)); presses++) await page.keyboard.press('Tab')
  expect(await hasFocus(locator)).toBe(true)
}

/** axe finds nothing, contrast included, and the page is no wider than its window. */
export async function expectAccessible(page) {
  await page.evaluate(axe.source)
  const { violations } = await page.evaluate('axe.run({ preload: false })')
  expect(
    violations.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => [id, html, failureSummary])),
  ).toEqual([])
  expect(await page.evaluate('document.documentElement.scrollWidth - innerWidth')).toBeLessThanOrEqual(0)
}
