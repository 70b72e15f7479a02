// One function: its totals, its callers and callees, and its code.
import {addressOf} from './address.js';
import {codeOf} from './code.js';
import {codePanes} from './code_panes.js';
import {bar, card, figures, flag, make, note, pair, table} from './dom.js';
import {addressOfFrame} from './flame_view.js';
import {functionAt, linkWithBinary, shortName} from './names.js';
import {neighbours} from './neighbours.js';
import {largestFirst, sum} from './profile.js';
import {knowsCoverage} from './trust.js';
import {grouped, noun, percent, size} from './wording.js';

export function noSuchFunction(name = '') {
  const search = make('a', {href: addressOf('functions', {q: name})}, 'Search the functions.');
  return {
    title: 'Not found',
    content: [
      card(
        'Not found',
        '',
        note(
          `This page has no function called ${name}. It did not run, or it ran only inlined, or it has no symbol in the binaries that were found. `,
          search,
        ),
      ),
    ],
  };
}

export function nameHeading(f, ...details) {
  const aliases = [
    ...new Set((f.parts ? f.parts.flat() : [f]).flatMap((part) => part.aliases || [])),
  ];
  const about = [
    f.symbol !== f.name && f.symbol,
    aliases.length > 0 && `also ${aliases.join(', ')}`,
    ...details,
  ].filter(Boolean);
  return make(
    'div.subject',
    {},
    make('h2', {}, shortName(f)),
    f.short_name && make('div.whole', {}, f.name),
    make(
      'small',
      {},
      about.flatMap((detail, i) => [i > 0 && ' · ', detail]),
    ),
  );
}

function totals(f) {
  const {instructions, stacks} = f.profile,
    own = f.is_frame ? f.own : f.instructions;
  return figures(
    [grouped(own), `${noun(own, 'instruction')}, ${percent(own, instructions)}`],
    f.inclusive > 0 && [
      grouped(f.inclusive),
      `with callees, ${percent(f.inclusive, stacks.instructions)}`,
    ],
    Boolean(f.address) && [grouped(f.calls), noun(f.calls, 'call')],
    f.code_bytes > 0 && [
      size(f.code_bytes),
      knowsCoverage(f.binary)
        ? `of code, ${percent(f.covered_bytes, f.code_bytes)} of which ran`
        : 'of code',
    ],
  );
}

function neighbourCard(title, rows, f, placeOf) {
  const hasStacks = f.inclusive !== undefined,
    calls = sum(rows, 'calls');
  const columns = [
    {title: 'Function', kind: 'name', cell: (row) => linkWithBinary(row.function, placeOf(row))},
    {title: 'Calls', cell: (row) => (row.calls ? grouped(row.calls) : '')},
    hasStacks && {title: 'Instructions', cell: (row) => grouped(row.inclusive)},
    {
      title: 'Share',
      cell: (row) => (hasStacks ? bar(row.inclusive, f.inclusive) : bar(row.calls, calls)),
    },
  ].filter(Boolean);
  const about = hasStacks
    ? 'By instructions, with those of callees.'
    : make(
        'span',
        {},
        'By calls. ',
        !f.profile.stacks && [flag('--stacks'), ' adds their instructions.'],
      );
  return card(title, about, rows.length ? table(columns, rows, 5) : note('None.'));
}

// What report/distinct_names.h adds to a short name.
const MARKS = /( \[[^[]*\])?( #\d+)?$/;

// Where `f` was inlined there is no call, and its busiest instruction there stands for one.
function placeIn({function: caller, address}, f) {
  const code = !address && caller && codeOf(caller);
  if (!code) return {at: address};
  const rows = code.instructions.filter((row) => row.inlined === shortName(f).replace(MARKS, ''));
  return {at: rows.length > 0 && largestFirst(rows, 'count')[0].address};
}

function flameLink(f) {
  const href = addressOfFrame(f);
  return href
    ? make('a', {href}, 'Show in the flame graph')
    : "too small for this page's flame graph";
}

export function functionView(profile, values) {
  const f = functionAt(profile, values);
  if (!f) return noSuchFunction(values.name);
  const {callers, callees} = neighbours(f),
    code = codeOf(f),
    panes = codePanes(f, values, {shows: f.is_frame ? ['source'] : ['source', 'disassembly']});
  // A link to a line scrolls the heading out of sight, so the code has the name too.
  const origin = code && shortName(f) + (code.source.length ? `, in ${code.file}` : '');
  return {
    title: shortName(f),
    content: [
      nameHeading(f, f.binary && f.binary.path, f.inclusive > 0 && flameLink(f)),
      totals(f),
      pair(
        neighbourCard('Callers', callers, f, (row) => placeIn(row, f)),
        neighbourCard('Callees', callees, f, () => ({})),
      ),
      card('Code', origin, panes.content),
    ],
    settle: panes.settle,
  };
}
