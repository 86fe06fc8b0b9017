import { readdirSync, readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { check } from './check.ts'

const entry = (key, value) => ({ partition: key === 'payer' ? 0 : 1, key, value })
const receipt = (key, id, outcome, change, balance, steps) => entry(key, { id, outcome, change, balance, steps })
const account = (key, balance, steps, last) => entry(key, { balance, steps, last })

function goodHistory() {
  const orders = () => [
    entry('payer', { id: 0, kind: 'deposit', amount: 100 }),
    entry('payer', { id: 1, kind: 'transfer', amount: 60, to: 'payee' }),
    entry('payer', { id: 2, kind: 'transfer', amount: 50, to: 'payee' }),
    entry('payer', { id: 3, kind: 'transfer', amount: 30, to: 'payee' }),
    entry('cy', { id: 4, kind: 'deposit', amount: 5 }),
    entry('cy', { id: 5, kind: 'close' }),
  ]
  const receipts = () => [
    receipt('payer', 0, 'deposited', 100, 100, 1),
    receipt('payer', 1, 'debited', -60, 40, 2),
    receipt('payer', 2, 'refused', 0, 40, 3),
    receipt('payer', 3, 'debited', -30, 10, 4),
    receipt('payee', 1, 'credited', 60, 60, 1),
    receipt('payee', 3, 'credited', 30, 90, 2),
    receipt('cy', 4, 'deposited', 5, 5, 1),
    receipt('cy', 5, 'closed', -5, 0, 2),
  ]
  const table = () => [account('payer', 10, 4, 3), account('payee', 90, 2, 3)]
  return {
    sent: orders(),
    orders: orders(),
    receipts: receipts(),
    // The first order's id is one of those that are spoilt.
    appended: { append: { letters: receipts().slice(0, 1), rows: receipts().slice(1).reverse() } },
    changelog: [
      account('payer', 100, 1, 0),
      account('payer', 40, 3, 2),
      account('cy', 5, 1, 4),
      entry('cy', null),
      ...table(),
    ],
    views: { view: table() },
    mirrors: { mirror: table() },
    mirrorVersions: { mirror: [[account('payer', 100, 1, 0)], [account('payer', 40, 3, 2)]] },
    sightings: { one: [entry('payer', null), account('payer', 40, 3, 2), account('payer', 40, 3, 2)] },
  }
}

function rulesBrokenBy(doctor, guarantee?) {
  const history = goodHistory()
  doctor(history)
  return check(history, guarantee).violations.map(({ rule }) => rule)
}

const swap = (list, a, b) => list.splice(a, 1, ...list.splice(b, 1, list[a]))
const set = (entry, fields) => Object.assign(entry.value, fields)

describe('exactly once', () => {
  test('a good history passes, and is counted', () => {
    expect(check(goodHistory())).toMatchObject({
      violations: [],
      counts: { orders: 6, receipts: 8, 'receipts refused': 1, 'changelog records': 6, 'rows of mirror': 2 },
    })
  })

  test('a credit may be read before its debit, which is in another partition', () => {
    expect(rulesBrokenBy((h) => h.receipts.unshift(...h.receipts.splice(4, 2)))).toEqual([])
  })

  test.each([
    ['orders: none were sent', (h) => h.sent.splice(0)],
    ['orders: lost', (h) => h.orders.pop()],
    ['orders: doubled', (h) => h.orders.push(h.orders[1])],
    ['orders: reordered', (h) => swap(h.orders, 1, 2)],
    ['orders: reordered', (h) => Object.assign(h.orders[3], { partition: 1 })],
    ['orders: never sent', (h) => set(h.orders[1], { amount: 61 })],
    ['receipts: lost', (h) => h.receipts.splice(2, 1)],
    ['receipts: doubled', (h) => h.receipts.push(h.receipts[2])],
    ['receipts: doubled', (h) => h.receipts.push(receipt('payee', 3, 'credited', 30, 120, 3))],
    ['receipts: reordered', (h) => swap(h.receipts, 2, 3)],
    ['receipts: reordered', (h) => swap(h.receipts, 4, 5)],
    ['receipts: debit without credit', (h) => h.receipts.splice(5, 1)],
    ['receipts: credit without debit', (h) => h.receipts.push(receipt('payee', 2, 'credited', 50, 140, 3))],
    ['receipts: for no such order', (h) => h.receipts.push(receipt('payee', 9, 'deposited', 1, 91, 3))],
    ['receipts: for no such order', (h) => Object.assign(h.receipts[5], { key: 'cy' })],
    ['receipts: differ from the model', (h) => set(h.receipts[2], { outcome: 'debited' })],
    ['receipts: differ from the model', (h) => set(h.receipts[1], { change: -61 })],
    ['receipts: differ from the model', (h) => set(h.receipts[1], { balance: 41 })],
    ['receipts: differ from the model', (h) => set(h.receipts[2], { steps: 4 })],
    ['changelog: a state that never was', (h) => set(h.changelog[0], { balance: 200 })],
    ['changelog: doubled or reordered', (h) => h.changelog.unshift(h.changelog[0])],
    ['changelog: doubled or reordered', (h) => swap(h.changelog, 0, 1)],
    ['changelog: wrong in the end', (h) => h.changelog.splice(3, 1)],
    ['changelog: money is not conserved', (h) => h.changelog.pop()],
    ['view: wrong in the end', (h) => set(h.views.view[0], { last: 2 })],
    ['view: wrong in the end', (h) => h.views.view.push(account('cy', 5, 1, 4))],
    ['view: money is not conserved', (h) => h.views.view.pop()],
    ['views: none were read', (h) => delete h.views.view],
    ['mirror: wrong in the end', (h) => h.mirrors.mirror.pop()],
    ['mirror: two rows for a key', (h) => h.mirrors.mirror.push(h.mirrors.mirror[0])],
    ['mirror: money is not conserved', (h) => set(h.mirrors.mirror[0], { balance: 11 })],
    ['mirror versions: two rows for a key', (h) => h.mirrorVersions.mirror[0].push(account('payer', 40, 2, 1))],
    ['mirror versions: doubled or reordered', (h) => h.mirrorVersions.mirror.reverse()],
    ['mirrors: none were read', (h) => delete h.mirrors.mirror],
    ['append tables: none were read', (h) => delete h.appended.append],
    ['append: lost', (h) => h.appended.append.rows.pop()],
    ['append: lost', (h) => h.appended.append.letters.pop()],
    ['append: doubled', (h) => h.appended.append.rows.push(h.receipts[4])],
    ['append: doubled', (h) => h.appended.append.letters.push(h.receipts[0])],
    ['append: altered', (h) => set(h.appended.append.rows[0], { balance: 1 })],
    ['append: altered', (h) => Object.assign(h.appended.append.letters[0], { key: 'payee' })],
    ['append: for no such order', (h) => h.appended.append.rows.push(receipt('payee', 9, 'deposited', 1, 91, 3))],
    ['append: wrongly among the rows', ({ appended: { append } }) => append.rows.push(append.letters.pop())],
    ['append: wrongly among the dead letters', ({ appended: { append } }) => append.letters.push(append.rows.pop())],
    ['sightings: a state that never was', (h) => h.sightings.one.push(account('payer', -10, 3, 2))],
    ['sightings: doubled or reordered', (h) => h.sightings.one.push(entry('payer', null))],
  ])('finds %s (%#)', (rule, doctor) => {
    expect(rulesBrokenBy(doctor)).toContain(rule)
  })
})

describe('at least once', () => {
  function loseReceipt(history, index) {
    history.receipts.splice(index, 1)
    history.appended.append.rows = history.receipts.slice(1)
  }

  test('a repeat passes', () => {
    const repeat = (h) => {
      for (const list of [h.receipts, h.appended.append.rows]) list.push(h.receipts[1], h.receipts[4])
    }
    expect(rulesBrokenBy(repeat, 'at-least-once')).toEqual([])
  })

  test.each([
    ['receipts: lost', (h) => loseReceipt(h, 2)],
    ['receipts: debit without credit', (h) => loseReceipt(h, 4)],
    ['append: doubled', (h) => h.appended.append.rows.push(h.receipts[4])],
    ['view: wrong in the end', (h) => h.views.view.pop()],
    ['mirror: wrong in the end', (h) => h.mirrors.mirror.pop()],
  ])('finds %s', (rule, doctor) => {
    expect(rulesBrokenBy(doctor, 'at-least-once')).toEqual([rule])
  })
})

test('the checker imports neither the product nor the programs that run on it', () => {
  const folder = new URL('.', import.meta.url)
  const sources = readdirSync(folder).filter((name) => /(?<!\.test)\.ts$/.test(name))
  const imports = sources.flatMap(
    (name) => readFileSync(new URL(name, folder), 'utf8').match(/(?<=from ').*(?=')/g) ?? [],
  )
  const foreign = imports.filter((path) => !/^(node:|\.\/)/.test(path))
  expect(foreign).toEqual(['../../support/delta-rs.ts', '../../support/python.ts'])
})
