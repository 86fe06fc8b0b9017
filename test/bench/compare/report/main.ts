// Merges the results files of several pieces of a run.
import { readFileSync, writeFileSync } from 'node:fs'
import { basename } from 'node:path'
import { Command } from 'commander'
import { chartOf } from './chart.ts'
import { entriesOf, readRuns, writeJson } from './runs.ts'
import { tablesOf } from './tables.ts'

const RESULTS = /(?<=<!-- results -->\n).*(?=<!-- end of results -->)/s

const command = new Command('npm run bench:report --')
  .argument('<results...>', 'files from npm run bench -- --results')
  .option('--json <file>', 'write the medians')
  .option('--page <file>', "replace this Markdown page's results, and write the chart beside it")
  .parse()
const { json, page } = command.opts()
const runs = readRuns(command.args)
if (runs.length === 0) command.error('Those files hold no runs.')

const tables = tablesOf(runs)
console.log(tables)
if (json) writeJson(json, runs)
if (page) {
  const text = readFileSync(page, 'utf8')
  if (!RESULTS.test(text)) command.error(`${page} needs the lines <!-- results --> and <!-- end of results -->.`)
  const chart = `${page.replace(/\.md$/, '')}.svg`
  const results = `![The comparisons in the table below, as bars](${basename(chart)})\n\n${tables}\n`
  writeFileSync(chart, chartOf(entriesOf(runs)))
  writeFileSync(
    page,
    text.replace(RESULTS, () => results),
  )
}
